// The round trip and the rate of requests to a named service.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/wait.ts';
import { median, printTable, rounded, thousands } from '../figures.ts';
import { withScope } from '../scope.ts';
import { bareServices, bareTopics, library } from './callers.ts';
import { skerry } from './contenders.ts';

const AHEAD = 500;
const FULL = { runs: 5, runMs: 1000, warmUpMs: 1000 };
const SMOKE = { runs: 1, runMs: 20, warmUpMs: 0 };

const PATHS = { 'One broker': ['a1'], 'Two members': ['a1', 'a2'], 'Two sites': ['a1', 'b1'] };
const CALLERS = [
  ['The library, QoS 1', library, 1],
  ['The library, QoS 0', library, 0],
  ['Bare clients, QoS 1', bareServices, 1],
  ['Bare clients, QoS 0', bareServices, 0],
  ['The same on ordinary topics, QoS 1', bareTopics, 1],
  ['The same on ordinary topics, QoS 0', bareTopics, 0],
];

export async function measure({ smoke }) {
  const rows = CALLERS.map(([name]) => ({ 'Round trip, and requests a second': name }));
  for (const [path, names] of Object.entries(PATHS).slice(smoke ? -1 : 0)) {
    await withScope(async (scope) => {
      const ports = await skerry(scope, names);
      for (const [index, [, caller, qos]] of CALLERS.entries()) {
        rows[index][path] = await withScope((inner) => trial(inner, caller, ports, qos, smoke ? SMOKE : FULL));
      }
    });
  }
  printTable(`Requests of 64 bytes that are echoed: one at a time, and ${AHEAD} at a time`, rows);
}

async function trial(scope, caller, ports, qos, { runs, runMs, warmUpMs }) {
  const failures = [];
  let answers = 0;
  let open = 0;
  let going = false;
  const answered = (count) => {
    answers += count;
    if (going) call(count);
    else open -= count;
  };
  const call = await caller(scope, ports, qos, answered, (error) => failures.push(error));

  /** Keeps so many requests under way, and gives the answers in a second. Every request must be answered. */
  async function perSecond(ahead) {
    const rates = [];
    [going, open] = [true, ahead];
    call(ahead);
    await sleep(warmUpMs);
    for (let run = 0; run < runs; run++) {
      const [before, beganAtMs] = [answers, performance.now()];
      await sleep(runMs);
      await until(() => answers > before || failures.length > 0, 'a reply');
      rates.push((1000 * (answers - before)) / (performance.now() - beganAtMs));
    }
    going = false;
    await until(() => open === 0 || failures.length > 0, 'the last replies');
    if (failures.length > 0) throw failures[0];
    return median(rates);
  }
  const rate = await perSecond(AHEAD);
  return `${rounded(1e6 / (await perSecond(1)))} µs, ${thousands(rate)}`;
}
