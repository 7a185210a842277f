// A broker's memory and disk while a million messages queue for an absent session and for an absent cluster.
import { createNetwork, untilFormed } from '../../test/support/processes.ts';
import { until } from '../../test/support/wait.ts';
import { megabytes, printTable } from '../figures.ts';
import { LoadClient } from '../load/client.ts';
import { withScope } from '../scope.ts';
import { diskBytes, residentBytes } from '../usage.ts';
import { PATIENCE_MS, publishMany, receiveMany } from './bulk.ts';

const MESSAGES = 1_000_000;
const PAYLOAD_BYTES = 256;
const PERSISTENT = { clientId: 'absent', clean: false };
const EMPTY_BYTES = 10e6;

export async function measure({ smoke }) {
  const count = smoke ? 1000 : MESSAGES;
  const rows = [];
  await withScope(async (scope) => {
    const network = await createNetwork(scope);
    const [origin, remote] = await Promise.all([network.broker('a1'), network.broker('b1'), network.manager()]);
    const note = (moment) =>
      rows.push({ Moment: moment, Memory: megabytes(residentBytes(origin)), Disk: megabytes(diskBytes(origin)) });
    await untilFormed([origin, remote]);
    for (const { mqttPort } of [origin, remote]) {
      const subscriber = await LoadClient.connect(scope, mqttPort, PERSISTENT);
      await subscriber.subscribe(['x'], 1);
      subscriber.socket.destroy();
    }
    await remote.kill();
    note('Idle');

    let queued = 0;
    for (const goal of [count / 10, count / 2, count]) {
      await publishMany(origin, goal - queued, PAYLOAD_BYTES, () => ({ topic: 'x', number: queued++ }));
      note(`${queued.toLocaleString('en')} queued`);
    }

    const drain = (broker) => receiveMany(broker, count, { session: PERSISTENT }, (number, due) => number === due);
    await Promise.all([drain(origin), remote.restart().then(drain)]);
    await until(() => diskBytes(origin) < EMPTY_BYTES, 'the space to be given back', PATIENCE_MS);
    note('Delivered');
  });
  printTable(`The origin of messages of ${PAYLOAD_BYTES} bytes for an absent session and an absent cluster`, rows);
}
