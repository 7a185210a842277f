// A lane's throughput, by its number of threads.
import { median, printTable, rounded, thousands } from '../figures.ts';
import { runLoad } from '../load/load.ts';
import { withScope } from '../scope.ts';
import { skerry } from '../speed/contenders.ts';

const FULL = { rounds: 3, timing: { warmMs: 1500, measureMs: 2000 } };
const SMOKE = { rounds: 1, timing: { warmMs: 10, measureMs: 50 } };

const SETUPS = {
  'No lanes': undefined,
  'One thread': '{ default = { threads = 1 } }',
  'Two threads': '{ default = { threads = 2 } }',
};

const LOADS = {
  'QoS 0': {},
  'QoS 1': { qos: 1 },
  'QoS 1, persistent': { qos: 1, persistent: true },
  'QoS 0 to 100 subscribers': { publishers: 1, subscribers: 100, ahead: 200 },
  'QoS 1 to 100 subscribers': { qos: 1, publishers: 1, subscribers: 100, ahead: 200 },
  'QoS 0, 200 pairs, one at a time': { publishers: 200, ahead: 1 },
  'QoS 1, 200 pairs, one at a time': { qos: 1, publishers: 200, ahead: 1 },
  'A lone message, QoS 0': { publishers: 1, ahead: 1 },
  'A lone message, QoS 1': { qos: 1, publishers: 1, ahead: 1 },
};

export async function measureThreads(smoke) {
  const { rounds, timing } = smoke ? SMOKE : FULL;
  const loads = Object.entries(LOADS).slice(0, smoke ? 1 : undefined);
  const setups = Object.entries(SETUPS).slice(smoke ? -1 : 0);
  const runs = loads.map(() => setups.map(() => []));
  for (let round = 0; round < rounds; round++) {
    for (const [column, [, lanes]] of setups.entries()) {
      await withScope(async (scope) => {
        const { from, servers } = await skerry(scope, ['a1'], { lanes });
        const threads = (await servers[0].status()).lanes.flatMap((lane) => lane.threads);
        for (const [row, [, load]] of loads.entries()) {
          runs[row][column].push(await runLoad({ from, servers: [...servers, ...threads] }, { ...timing, ...load }));
        }
      });
    }
  }
  const rows = loads.map(([name, load], row) => ({
    Load: name,
    ...Object.fromEntries(setups.map(([setup], column) => [setup, describe(runs[row][column], load)])),
  }));
  printTable("Deliveries a second, and the share of a core that the main thread and each of the lane's took", rows);
}

function describe(results, { publishers, ahead }) {
  const figure = (read) => median(results.map(read));
  if (publishers === 1 && ahead === 1) return `${rounded(figure(({ latencyUs }) => latencyUs))} µs`;
  const shares = results[0].serverCores.map((_, index) =>
    Math.round(100 * figure(({ serverCores }) => serverCores[index])),
  );
  return `${thousands(figure(({ perSecond }) => perSecond))}: ${shares.join(', ')}%`;
}
