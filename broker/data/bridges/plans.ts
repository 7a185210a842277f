import { hostname } from 'node:os';
import { isLoopback } from '../../../wire/net/address.ts';
import type { Logger } from '../../../wire/program/logger.ts';
import type { Plan } from './remote.ts';
import type { BridgeSettings } from './settings.ts';

/** Checks the bridges' files, and gives them this host's sockets. A broker without any never loads the `mqtt` package. */
export async function planBridges(bridges: BridgeSettings[], logger: Logger): Promise<Plan[]> {
  if (bridges.length === 0) return [];
  const { MqttRemote } = await import('./mqtt-remote.ts');
  const { endpointOf, readSecrets } = await import('./transport.ts');
  return bridges.map((bridge) => {
    const { host, port, secure } = endpointOf(bridge);
    const { password } = readSecrets(bridge);
    if (!bridge.tlsVerify)
      logger.warn(`bridge ${bridge.name} takes any certificate: set tls_ca, and remove tls_verify`);
    if (password && !secure && !isLoopback(host)) {
      logger.warn(`bridge ${bridge.name} sends its password unencrypted: use mqtts or wss, if the remote has TLS`);
    }
    const remoteName = bridge.remoteName ?? `${isLoopback(host) ? `loopback of ${hostname()}` : host}:${port}`;
    return { ...bridge, remoteName, dial: (hello, listener) => new MqttRemote(bridge, hello, listener) };
  });
}
