// npm run bench:backlog
// A broker's memory and disk while a million messages queue for an absent session and for an absent cluster.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import packets from 'mqtt-packet';
import { RawClient } from '../test/support/mqtt.ts';
import { createNetwork, untilFormed } from '../test/support/processes.ts';
import { until } from '../test/support/wait.ts';

const MESSAGES = 1_000_000;
const PAYLOAD_BYTES = 256;
const BURST = 1000;
const PERSISTENT = { clientId: 'absent', clean: false, protocolVersion: 4 };

const teardowns = [];
const scope = { passed: true, teardown: (step) => teardowns.unshift(step) };
const connect = ({ mqttPort }, fields) => RawClient.open(scope, { host: '127.0.0.1', port: mqttPort }, fields);
const megabytes = (bytes) => Math.round(bytes / 1e6);
const diskOf = ({ settings: { data } }) =>
  readdirSync(data).reduce((sum, file) => sum + statSync(join(data, file)).size, 0);
const memoryOf = ({ pid }) => 1024 * Number(execFileSync('ps', ['-o', 'rss=', '-p', `${pid}`]));

const rows = {};
function note(moment, broker) {
  rows[moment] = { 'memory (MB)': megabytes(memoryOf(broker)), 'disk (MB)': megabytes(diskOf(broker)) };
}

async function drain(broker) {
  const subscriber = await connect(broker, PERSISTENT);
  for (let number = 0; number < MESSAGES; number += BURST) {
    const burst = await subscriber.take(BURST);
    if (!burst.every(({ payload }, index) => payload.readUInt32BE() === number + index))
      throw new Error('a message is missing');
    subscriber.send(...burst.map(({ messageId }) => Buffer.of(0x40, 2, messageId >> 8, messageId & 255)));
  }
}

try {
  const network = await createNetwork(scope);
  await network.manager();
  const [origin, remote] = [await network.broker('a1'), await network.broker('b1')];
  await untilFormed([origin, remote]);
  for (const broker of [origin, remote]) {
    const subscriber = await connect(broker, PERSISTENT);
    await subscriber.subscribe('x', 1);
    subscriber.socket.destroy();
  }
  await remote.kill();
  note('idle', origin);

  const publisher = await connect(origin, { protocolVersion: 4 });
  for (let number = 0; number < MESSAGES; number += BURST) {
    const burst = Array.from({ length: BURST }, (_, index) => {
      const payload = Buffer.alloc(PAYLOAD_BYTES);
      payload.writeUInt32BE(number + index);
      return packets.generate({ cmd: 'publish', topic: 'x', qos: 1, messageId: index + 1, payload });
    });
    publisher.send(...burst);
    await publisher.take(BURST);
    if ((number + BURST) % (MESSAGES / 4) === 0) note(`${(number + BURST).toLocaleString('en')} queued`, origin);
  }

  await Promise.all([drain(origin), drain(await remote.restart())]);
  await until(() => diskOf(origin) < 10e6, 'the space to be given back', 60_000);
  note('delivered', origin);
  console.table(rows);
} finally {
  for (const step of teardowns) await step();
}
