import test from 'ava';
import { until } from '../support/wait.ts';
import { startThreeSites } from './three-sites.ts';
import { connectClient } from './traffic.ts';

const INTERVAL_MS = 10;
const MAX_MESSAGES = 5000;
/** Of each publisher, before the kill and after it. */
const ENOUGH = 100;

/** Gives a list that fills with `{ number, publisher, count, atMs }`. */
async function startSubscriber(t, broker) {
  const client = await connectClient(t, broker);
  const sequence = [];
  client.on('message', (topic, payload, { properties }) => {
    const number = Number(properties.userProperties['skerry-sequence']);
    sequence.push({ number, publisher: topic.split('/')[1], count: Number(payload), atMs: performance.now() });
  });
  await client.subscribeAsync('$ordered/#', { qos: 1 });
  return sequence;
}

/** Publishes 0, 1, 2 and so on, without waiting for acknowledgements. */
async function startPublisher(t, broker) {
  const client = await connectClient(t, broker);
  const publisher = { name: broker.name, sent: 0, acknowledged: 0, stop: () => clearInterval(timer) };
  const timer = setInterval(() => {
    client.publish(`$ordered/${broker.name}`, String(publisher.sent), { qos: 1 }, (error) => {
      if (!error) publisher.acknowledged++;
    });
    if (++publisher.sent === MAX_MESSAGES) publisher.stop();
  }, INTERVAL_MS);
  t.teardown(publisher.stop);
  return publisher;
}

function untilEachHasMore(publishers) {
  const goals = publishers.map(({ sent }) => sent + ENOUGH);
  return until(() => publishers.every(({ acknowledged }, at) => acknowledged >= goals[at]), 'acknowledgements', 20_000);
}

const withoutTimes = (sequence) => sequence.map(({ atMs, ...entry }) => entry);
const longestPauseMs = (sequence) => Math.max(...sequence.slice(1).map(({ atMs }, at) => atMs - sequence[at].atMs));

test('all survivors of a SIGKILL of a representative have one complete sequence', async (t) => {
  const { brokers, a1: victim, b2 } = await startThreeSites(t);
  const sequences = await Promise.all(brokers.map((broker) => startSubscriber(t, broker)));
  const publishers = await Promise.all(brokers.map((broker) => startPublisher(t, broker)));
  const surviving = (list) => list.filter((_, at) => brokers[at] !== victim);
  await untilEachHasMore(publishers);
  await until(async () => String((await b2.status()).ordering.voters.toSorted()) === 'a/a1,b/b1,c/c1', 'the ring');

  const before = sequences.map(({ length }) => length);
  await victim.kill();
  await untilEachHasMore(surviving(publishers));
  for (const publisher of publishers) publisher.stop();
  await until(() => surviving(publishers).every(({ sent, acknowledged }) => sent === acknowledged), 'the last ones');
  const lasts = await Promise.all(surviving(brokers).map(async (broker) => (await broker.status()).ordering.number));
  await until(() => surviving(sequences).every(({ length }) => length >= Math.max(...lasts)), 'the whole sequence');

  const sequence = withoutTimes(surviving(sequences)[0]);
  for (const other of surviving(sequences)) t.deepEqual(withoutTimes(other), sequence);
  const cutShort = sequences[brokers.indexOf(victim)];
  t.deepEqual(withoutTimes(cutShort), sequence.slice(0, cutShort.length));
  t.deepEqual(
    sequence.map(({ number }) => number - 1),
    [...sequence.keys()],
  );
  for (const { name, acknowledged } of publishers) {
    const counts = sequence.filter(({ publisher }) => publisher === name).map(({ count }) => count);
    t.deepEqual(counts, [...counts.keys()], name);
    t.true(counts.length >= acknowledged, `${counts.length} of the ${acknowledged} acknowledged messages of ${name}`);
  }
  const pausesMs = surviving(sequences.map((each, at) => Math.round(longestPauseMs(each.slice(before[at] - 1)))));
  t.log(`${sequence.length} messages; ordering paused for ${pausesMs.join(', ')} ms at the five subscribers`);
});
