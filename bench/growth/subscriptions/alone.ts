import { setTimeout as sleep } from 'node:timers/promises';
import { createNetwork } from '../../../test/support/processes.ts';
import { until } from '../../../test/support/wait.ts';
import { megabytes, rounded, seconds } from '../../figures.ts';
import { LoadClient } from '../../load/client.ts';
import { runLoad } from '../../load/load.ts';
import { diskBytes, residentBytes } from '../../usage.ts';
import { meanwhile, timed } from '../meanwhile.ts';
import {
  connectCrowd,
  connectLine,
  deliverTo,
  FILTERS_EACH,
  filterOf,
  PATIENCE_MS,
  subscribeCrowd,
  topicOf,
  untilIdle,
} from './crowd.ts';

const PAIRS = 8;
const CHURN_MS = 2;
/** A prime, so that topics do not come in the order in which they were subscribed to. */
const STRIDE = 7919;

/** What so many subscriptions cost one broker, and how fast it is with them. */
export async function measureAlone(scope, size, timing) {
  let broker = await (await createNetwork(scope)).broker('a1');
  const crowd = await connectCrowd(scope, broker, size);
  const connectedBytes = residentBytes(broker);
  const subscribing = await timed([broker], () => subscribeCrowd(crowd));
  await untilIdle(broker);
  const costs = {
    'time to subscribe': seconds(subscribing.tookMs),
    'longest stall meanwhile': `${rounded(subscribing.stallMs)} ms`,
    'resident memory': megabytes(residentBytes(broker)),
    'of that, for each subscription': `${rounded((residentBytes(broker) - connectedBytes) / size)} B`,
    disk: megabytes(diskBytes(broker)),
  };

  const [some, tenth] = [1000, size / 10].map((topics) => ({ ...timing, ...spreadOver(topics, size) }));
  const speed = async (load) => (await runLoad({ from: broker.mqttPort }, load)).perSecond;
  const speeds = {};
  for (const [name, run] of [
    ['QoS 0, 8 busy topics', () => speed(timing)],
    ['QoS 0, 1,000 busy topics', () => speed(some)],
    ['QoS 1, 1,000 busy topics', () => speed({ ...some, qos: 1 })],
    ['QoS 0, 1,000 busy topics, while filters change', () => withChurn(scope, broker, () => speed(some))],
    ['QoS 0, a busy topic for every ten subscriptions', () => speed(tenth)],
    ['QoS 1, a busy topic for every ten subscriptions', () => speed({ ...tenth, qos: 1 })],
  ]) {
    speeds[name] = await run();
    await untilIdle(broker);
  }

  for (const [signal, end, line] of [
    ['SIGKILL', 'SIGKILL', 0],
    ['SIGTERM', 'a clean stop', crowd.length - 1],
  ]) {
    await broker.kill(signal);
    const startMs = performance.now();
    broker = await broker.restart(PATIENCE_MS);
    costs[`ready after ${end}`] = seconds(performance.now() - startMs);
    await deliverTo(scope, await connectLine(scope, broker, line), line, broker);
    costs[`first delivery after ${end}`] = seconds(performance.now() - startMs);
    await expectSubscriptions(scope, broker, size);
  }
  costs['resident memory after a restart'] = megabytes(residentBytes(broker));
  return { costs, speeds };
}

/**
 * The usual pairs subscribe to so many more, in the same way as the crowd, and their publishers take those topics in
 * turn. So every size writes to the same number of sockets, and what differs is the matching.
 */
function spreadOver(topics, size) {
  const count = Math.ceil(topics / PAIRS);
  const named = (nameOf, stride) => (pair) =>
    Array.from({ length: count }, (_, index) => {
      const number = pair * count + ((index * stride) % count);
      return nameOf(size / FILTERS_EACH + Math.floor(number / FILTERS_EACH), number % FILTERS_EACH);
    });
  return { publishers: PAIRS, topics: named(topicOf, STRIDE), filters: named(filterOf, 1), settleMs: topics / 50 };
}

/** A client subscribes and unsubscribes meanwhile, to new filters of which half have wildcards above all the traffic. */
async function withChurn(scope, broker, work) {
  const client = await LoadClient.connect(scope, broker.mqttPort);
  async function churn(number) {
    const filter = number % 2 ? `plant/+/+/alarm-${number}` : `plant/office/desk-${number}`;
    await client.subscribe([filter], 0);
    await client.request({ cmd: 'unsubscribe', messageId: 1, unsubscriptions: [filter] }, 'unsuback');
    await sleep(CHURN_MS);
  }
  return meanwhile(work, [churn]);
}

async function expectSubscriptions(scope, broker, size) {
  const client = await LoadClient.connect(scope, broker.mqttPort);
  let count = 0;
  client.onMessage = (buffer, start, end) => {
    count ||= Number(buffer.toString('utf8', start, end));
  };
  await client.subscribe(['$SYS/broker/subscriptions/count'], 0);
  await until(() => count > 0, 'the number of subscriptions');
  if (count !== size + 1) throw new Error(`${count - 1} of ${size} subscriptions are there after a restart`);
}
