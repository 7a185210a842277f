import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { launch, temporaryDirectory } from '../support/processes.ts';

const LOCAL_PORT = 1884;

/** On a host of a lab. Clients of the tests reach it at `mqttPort` on loopback, and `lines` end its config. */
export async function startMosquitto(t, host, lines) {
  const file = join(temporaryDirectory(t), 'mosquitto.conf');
  const own = ['user root', 'per_listener_settings true', `listener ${LOCAL_PORT} 127.0.0.1`, 'allow_anonymous true'];
  writeFileSync(file, [...own, 'max_queued_messages 0', 'set_tcp_nodelay true', ...lines, ''].join('\n'));
  const mosquitto = launch(t, ['/usr/sbin/mosquitto', '-c', file], { host });
  await mosquitto.waitFor(/mosquitto version \S+ running/);
  return Object.assign(mosquitto, { host, mqttPort: LOCAL_PORT });
}
