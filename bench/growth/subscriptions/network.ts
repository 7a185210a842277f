import packets from 'mqtt-packet';
import { createNetwork, untilFormed } from '../../../test/support/processes.ts';
import { until } from '../../../test/support/wait.ts';
import { megabytes, rounded, seconds } from '../../figures.ts';
import { LoadClient } from '../../load/client.ts';
import { diskBytes, residentBytes } from '../../usage.ts';
import { timed } from '../meanwhile.ts';
import { readDatabase } from '../rows.ts';
import { connectCrowd, connectLine, deliverTo, PATIENCE_MS, subscribeCrowd, untilIdle } from './crowd.ts';

/** The subscriptions are at a1. First a2 and b1 are there, then c1 and a3 join, and then a1 is killed and restarts. */
export async function measureNetwork(scope, size) {
  const network = await createNetwork(scope);
  const [, first] = await Promise.all([network.manager(), network.broker('a1')]);
  let a1 = first;
  const others = await Promise.all(['a2', 'b1'].map((name) => network.broker(name)));
  await untilFormed([a1, ...others]);
  const figures = {};
  // Once any is retained, subscriptions ask for those messages, and ask again when members change.
  const retained = { cmd: 'publish', topic: 'site/name', payload: 'a', qos: 1, messageId: 1, retain: true };
  const announcer = await LoadClient.connect(scope, a1.mqttPort);
  announcer.socket.write(packets.generate(retained));
  await until(() => announcer.acknowledged > 0, 'the retained message');

  /** Each of the others must then have all the filters, and reach the last client. */
  async function step(name, pinged, work) {
    const { tookMs, stallMs } = await timed(pinged, work);
    figures[name] = `${seconds(tookMs)}, stalls of up to ${rounded(stallMs)} ms`;
    const line = crowd.length - 1;
    const client = await connectLine(scope, a1, line);
    for (const broker of others) {
      const table = broker.cluster === 'a' ? 'brokers_table' : 'groups_table';
      const [count] = read(broker, `SELECT count(*) FROM ${table} WHERE filter NOT LIKE '#/%'`);
      if (count !== size) throw new Error(`${broker.name} has ${count} of ${size} filters`);
      await deliverTo(scope, client, line, broker);
    }
  }

  const crowd = await connectCrowd(scope, a1, size);
  await step('subscribing, with a2 and b1', [a1, ...others], () => subscribeCrowd(crowd));
  figures['SUBACKs that came unconfirmed'] = (await a1.status()).counters.unconfirmedSubscriptions;
  await untilIdle(a1);
  for (const broker of others) {
    figures[`memory and disk of ${broker.name}`] =
      `${megabytes(residentBytes(broker))}, ${megabytes(diskBytes(broker))}`;
  }

  await step('c1 and a3 join, and have the filters', [a1, ...others], async () => {
    const late = await Promise.all(['c1', 'a3'].map((name) => network.broker(name)));
    others.push(...late);
    await until(() => late.every((broker) => recordsOfA1(broker).length > 0), 'the records', PATIENCE_MS);
  });

  const old = new Set(others.flatMap(recordsOfA1));
  const renewed = (broker) => !recordsOfA1(broker).some((key) => old.has(key));
  await step('a1 is killed, and all have its new filters', others, async () => {
    await a1.kill();
    a1 = await a1.restart(PATIENCE_MS);
    await until(() => others.every(renewed), 'the new records', PATIENCE_MS);
  });

  const losses = [first, a1, ...others].flatMap(({ output }) => output.match(/.*(is lost|out of reach).*/g) ?? []);
  figures['others declared lost'] = losses.filter((line) => !line.includes('a1')).length;
  return figures;
}

/** The keys of the records that hold a1's filters. A record is on disk only after its filters. */
function recordsOfA1(broker) {
  const own = broker.cluster === 'a';
  const condition = own ? "header ->> 'name' = 'a1'" : "header ->> 'cluster' = 'a'";
  return read(broker, `SELECT record FROM records WHERE ${condition}`);
}

function read(broker, sql) {
  return readDatabase(broker, (database) => database.prepare(sql).pluck().all());
}
