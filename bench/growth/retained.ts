// A million retained messages: storing them, subscribing to them, restarting on them, and copying them to other brokers.
import { createNetwork, untilFormed } from '../../test/support/processes.ts';
import { until } from '../../test/support/wait.ts';
import { megabytes, printTable, rounded, seconds } from '../figures.ts';
import { withScope } from '../scope.ts';
import { diskBytes, residentBytes } from '../usage.ts';
import { PATIENCE_MS, publishMany, receiveMany } from './bulk.ts';
import { timed } from './meanwhile.ts';
import { readDatabase } from './rows.ts';

const MESSAGES = 1_000_000;
const PAYLOAD_BYTES = 64;
/** A prime. Taking the numbers in steps of it scatters the topics, as independent devices would. */
const STRIDE = 7919;
const AIMS = { 'Ready after SIGKILL': '10 s', 'Ready after a clean stop': '10 s' };

/** Ten devices to a cell, each with ten points. */
const topicOf = (number) =>
  `plant/cell-${Math.floor(number / 100)}/device-${Math.floor(number / 10) % 10}/${number % 10}`;

export async function measure({ smoke }) {
  const rows = {};
  for (const count of smoke ? [1000] : [MESSAGES / 10, MESSAGES]) {
    const note = (figure, value) => {
      rows[figure] = { Figure: figure, Aim: AIMS[figure], ...rows[figure], [count.toLocaleString('en')]: value };
    };
    await withScope((scope) => run(scope, count, note, smoke));
  }
  const title = `Retained messages of ${PAYLOAD_BYTES} bytes (in brackets: the brokers' CPU time; the longest wait for a ping)`;
  printTable(title, Object.values(rows));
}

async function run(scope, count, note, smoke) {
  const network = await createNetwork(scope);
  let [broker] = await Promise.all([network.broker('a1'), network.manager()]);
  const step = async (figure, brokers, work) => {
    const { tookMs, busyMs, stallMs } = await timed(brokers, work);
    note(figure, `${seconds(tookMs)} (${seconds(busyMs)}; ${Math.ceil(stallMs)} ms)`);
  };

  const emptyBytes = residentBytes(broker);
  await step('Store them, at QoS 1', [broker], () => store(broker, count));
  note('Memory beyond an empty broker', perMessage(residentBytes(broker) - emptyBytes, count));
  note('Disk', perMessage(diskBytes(broker), count));

  await step('Subscribe to one', [broker], () => fetch(broker, topicOf(count - 1), 1));
  await step('Subscribe to a cell, of 100', [broker], () => fetch(broker, 'plant/cell-7/#', 100));
  await step('Subscribe to a point of each cell', [broker], () => fetch(broker, 'plant/+/device-7/7', count / 100));
  await step('Subscribe to #', [broker], () => fetch(broker, '#', count));
  await step('Subscribe to # again', [broker], () => fetch(broker, '#', count));
  note('Memory after that', perMessage(residentBytes(broker) - emptyBytes, count));
  note('Disk after that', perMessage(diskBytes(broker), count));

  const endings = Object.entries({ SIGKILL: 'SIGKILL', SIGTERM: 'a clean stop' });
  for (const [signal, ending] of smoke ? endings.slice(1) : endings) {
    await broker.kill(signal);
    const beganAtMs = performance.now();
    broker = await broker.restart();
    note(`Ready after ${ending}`, seconds(performance.now() - beganAtMs));
    await fetch(broker, topicOf(count / 2), 1);
    note(`First delivery after ${ending}`, seconds(performance.now() - beganAtMs));
  }

  const remote = await network.broker('b1');
  await untilFormed([broker, remote]);
  await step('Subscribe to # in another cluster', [broker, remote], () => fetch(remote, '#', count));
  await remote.kill('SIGTERM');

  const member = await network.broker('a2');
  await step('A new member copies them, once it is ready', [broker, member], () => untilCopied(member, count));
  await broker.kill('SIGTERM');
  await untilFormed([member]);
  await fetch(member, '#', count);
}

function perMessage(bytes, count) {
  return `${megabytes(bytes)}, ${rounded(bytes / count)} B each`;
}

function store(broker, count) {
  return publishMany(broker, count, PAYLOAD_BYTES, (index) => {
    const number = (index * STRIDE) % count;
    return { number, topic: topicOf(number), retain: true };
  });
}

/** Subscribes, and waits for so many different messages. */
function fetch(broker, filter, count) {
  const seen = new Uint8Array(MESSAGES);
  return receiveMany(broker, count, { filter }, (number) => seen[number]++ === 0);
}

/** The messages have one author, and a broker saves how far it has each author's. */
function untilCopied(broker, count) {
  const highest = (database) => database.prepare('SELECT max(number) FROM authors').pluck().get();
  return until(() => readDatabase(broker, highest) >= count, 'the copy', PATIENCE_MS);
}
