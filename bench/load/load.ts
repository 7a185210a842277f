import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/wait.ts';
import { median } from '../figures.ts';
import { withScope } from '../scope.ts';
import { cpuMs } from '../usage.ts';
import { LoadClient } from './client.ts';
import { Flow } from './flow.ts';

const DRAIN_MS = 10_000;

const USUAL = {
  publishers: 8,
  /** Of each publisher. */
  subscribers: 1,
  /** The topics that a publisher takes in turn, and the filters of each of its subscribers. */
  topics: (publisher, run) => [`${run}/${publisher}/value`],
  filters: undefined,
  qos: 0,
  payloadBytes: 64,
  /** How many messages a publisher may have under way. */
  ahead: 500,
  /** Each packet is written to the socket by itself. */
  singly: false,
  persistent: false,
  version: 4,
  properties: undefined,
  /** For subscriptions to spread, where SUBACK does not promise that. */
  settleMs: 0,
  warmMs: 700,
  measureMs: 1500,
  /** Called once it has warmed up. */
  measuring() {},
};

let runs = 0;

/**
 * Publishes at the port `from`, and subscribes at the port `to`. Clients take turns if those are lists. Gives the
 * deliveries a second, the median latency if one message is sent at a time, and how many cores this process and each of
 * the `servers` kept busy. It throws unless every message arrives, once and in order.
 */
export function runLoad({ from, to = from, servers = [] }, given) {
  const load = { ...USUAL, ...given };
  const run = `load${++runs}`;
  return withScope(async (scope) => {
    const flows = [];
    for (let index = 0; index < load.publishers; index++)
      flows.push(await connectFlow(scope, from, to, load, run, index));
    await sleep(load.settleMs);
    for (const flow of flows) flow.start();
    await sleep(load.warmMs);

    const latenciesMs = [];
    if (load.ahead === 1) for (const flow of flows) flow.latenciesMs = latenciesMs;
    load.measuring();
    const before = reading(flows, servers);
    await sleep(load.measureMs);
    // A very short run may fall between two syncs, and would have no figure.
    const moved = () => flows.some((flow) => flow.failure) || reading(flows, []).deliveries > before.deliveries;
    await until(moved, 'a delivery', DRAIN_MS);
    const after = reading(flows, servers);
    const elapsedMs = after.atMs - before.atMs;
    const rate = (name) => (after[name] - before[name]) / elapsedMs;

    await finish(flows);
    return {
      perSecond: 1000 * rate('deliveries'),
      latencyUs: 1000 * median(latenciesMs),
      generatorCores: rate('generatorMs'),
      serverCores: servers.map((_, index) => (after.serversMs[index] - before.serversMs[index]) / elapsedMs),
    };
  });
}

async function connectFlow(scope, from, to, load, run, index) {
  const { version, persistent, qos } = load;
  const connect = (port, role) =>
    LoadClient.connect(scope, port, {
      clientId: `${run}${role}${index}`,
      clean: !persistent,
      protocolVersion: version,
    });
  const topics = load.topics(index, run);
  const subscribers = [];
  for (let count = 0; count < load.subscribers; count++) {
    const subscriber = await connect(portFor(to, count), `s${count}of`);
    await subscriber.subscribe(load.filters?.(index, run) ?? topics, qos);
    subscribers.push(subscriber);
  }
  return new Flow(await connect(portFor(from, index), 'p'), subscribers, topics, load);
}

function portFor(ports, client) {
  return Array.isArray(ports) ? ports[client % ports.length] : ports;
}

function reading(flows, servers) {
  return {
    atMs: performance.now(),
    deliveries: flows.reduce((sum, flow) => sum + flow.deliveries, 0),
    generatorMs: cpuMs(process),
    serversMs: servers.map(cpuMs),
  };
}

async function finish(flows) {
  for (const flow of flows) flow.stop();
  const over = (flow) => flow.failure || flow.completed === flow.sent;
  await until(() => flows.every(over), 'the last messages', DRAIN_MS);
  const failed = flows.find((flow) => flow.failure);
  if (failed) throw new Error(failed.failure);
}
