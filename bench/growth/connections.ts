// A broker's memory for each idle connection.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNetwork } from '../../test/support/processes.ts';
import { printTable, rounded, seconds } from '../figures.ts';
import { LoadClient } from '../load/client.ts';
import { withScope } from '../scope.ts';
import { cpuMs, residentBytes } from '../usage.ts';

const CONNECTIONS = 50_000;
const AT_ONCE = 100;
/** Descriptors that a process needs for other things. */
const SPARE_DESCRIPTORS = 200;
/** Node gives back the memory that it has no use for within this time. */
const REST_MS = 60_000;
const KEEP_ALIVE_S = 600;

export async function measure({ smoke }) {
  const limit = Number(/Max open files\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))[1]);
  const most = smoke ? 100 : Math.min(CONNECTIONS, limit - SPARE_DESCRIPTORS);
  const rows = [];
  for (const count of [Math.round(most / 10), most]) {
    rows.push(await withScope((scope) => idle(scope, count, smoke ? 100 : REST_MS)));
  }
  printTable('Idle connections, each with a subscription (aim: at most 10 kB each)', rows);
}

/** Memory is that beyond a broker of the same age without clients. */
async function idle(scope, count, restMs) {
  const start = async () => (await createNetwork(scope)).broker('a1');
  const [broker, empty] = [await start(), await start()];
  const each = () => `${rounded((residentBytes(broker) - residentBytes(empty)) / count / 1000)} kB`;

  const beganAtMs = performance.now();
  const clients = [];
  for (let first = 0; first < count; first += AT_ONCE) {
    const numbers = Array.from({ length: Math.min(AT_ONCE, count - first) }, (_, index) => first + index);
    clients.push(...(await Promise.all(numbers.map((number) => connectDevice(scope, broker, number)))));
  }
  const connectingMs = performance.now() - beganAtMs;
  const fresh = each();
  const busyMs = cpuMs(broker);
  await sleep(restMs);
  const row = {
    Connections: count.toLocaleString('en'),
    'Time to connect': seconds(connectingMs),
    'Each, just after': fresh,
    'Each, a minute later': each(),
    'Of a core, in that minute': `${((100 * (cpuMs(broker) - busyMs)) / restMs).toFixed(1)}%`,
  };
  for (const client of clients) await client.request({ cmd: 'pingreq' }, 'pingresp');
  return row;
}

async function connectDevice(scope, { mqttPort }, number) {
  const client = await LoadClient.connect(scope, mqttPort, { clientId: `device-${number}`, keepalive: KEEP_ALIVE_S });
  await client.subscribe([`devices/${number}/orders`], 1);
  return client;
}
