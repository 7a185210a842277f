// The clients that hold the subscriptions: one for each line of a plant, with a filter for each of its cells.
import { setTimeout as sleep } from 'node:timers/promises';
import packets from 'mqtt-packet';
import { until } from '../../../test/support/wait.ts';
import { LoadClient } from '../../load/client.ts';
import { cpuMs } from '../../usage.ts';

export const FILTERS_EACH = 100;
export const PATIENCE_MS = 120_000;
/** How many clients wait for an answer at one time. */
const AT_ONCE = 100;

export function topicOf(line, cell) {
  return `plant/line-${line}/cell-${cell}/temperature`;
}

/** It matches that topic and no other. Every tenth has a wildcard, in one of three places. */
export function filterOf(line, cell) {
  const topic = topicOf(line, cell);
  if (cell % 10 < 9) return topic;
  return topic.replace(
    ...[
      ['temperature', '#'],
      ['temperature', '+'],
      ['plant', '+'],
    ][cell % 3],
  );
}

export function connectLine(scope, broker, line) {
  return LoadClient.connect(scope, broker.mqttPort, { clientId: `line-${line}`, clean: false });
}

export async function connectCrowd(scope, broker, subscriptions) {
  const crowd = [];
  await forEachLine(subscriptions / FILTERS_EACH, async (line) => {
    crowd[line] = await connectLine(scope, broker, line);
  });
  return crowd;
}

export function subscribeCrowd(crowd) {
  const filters = (line) => Array.from({ length: FILTERS_EACH }, (_, cell) => filterOf(line, cell));
  return forEachLine(crowd.length, (line) => crowd[line].subscribe(filters(line), 1));
}

/** Publishes at a broker to every filter of one client, and waits until that has them all. */
export async function deliverTo(scope, client, line, broker) {
  let received = 0;
  client.onMessage = () => received++;
  const publisher = await LoadClient.connect(scope, broker.mqttPort);
  for (let cell = 0; cell < FILTERS_EACH; cell++) {
    const packet = { cmd: 'publish', topic: topicOf(line, cell), qos: 1, messageId: cell + 1, payload: '21' };
    publisher.socket.write(packets.generate(packet));
  }
  await until(() => received >= FILTERS_EACH, `the messages of line ${line} from ${broker.name}`, PATIENCE_MS);
}

/** A subscription goes on after its SUBACK, with a look for retained messages. */
export async function untilIdle(broker) {
  const isIdle = async () => {
    const beforeMs = cpuMs(broker);
    await sleep(200);
    return cpuMs(broker) - beforeMs <= 10;
  };
  await until(isIdle, `${broker.name} to be idle`, PATIENCE_MS);
}

async function forEachLine(lines, work) {
  let next = 0;
  const worker = async () => {
    while (next < lines) await work(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}
