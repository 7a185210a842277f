import { join } from 'node:path';
import test from 'ava';
import { launch, PACKAGE_ROOT } from '../support/processes.ts';
import { startTwoClusters } from './real-clients.ts';

/** Debian's python3-paho-mqtt is for this one, whatever else is on the path. */
const PYTHON = '/usr/bin/python3';

const portsOf = ({ mqttPort, mqttsPort, wsPort, wssPort }) => ({
  mqtt: mqttPort,
  mqtts: mqttsPort,
  ws: wsPort,
  wss: wssPort,
});

test('Paho works across two clusters in three versions, by TCP, TLS and both kinds of WebSocket', async (t) => {
  const { host, a1, b2, certificates, addUser } = await startTwoClusters(t, ({ ca }) => ({ tlsClientCa: ca }));
  await addUser('crane');
  await addUser('ann', 'hush');
  const users = { username: 'ann', password: 'hush', ...certificates.client('crane') };
  const setup = JSON.stringify({ near: portsOf(a1), far: portsOf(b2), ca: certificates.ca, ...users });
  const script = join(PACKAGE_ROOT, 'test/system/real-clients-paho.py');
  const { code, stdout, stderr } = await launch(t, [PYTHON, script, setup], { host }).ended(60_000);
  t.is(code, 0, stderr);
  t.is(stdout.trim().split('\n').length, 12);
});
