// How long an alarm takes beside a flood, with and without lanes.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import packets from 'mqtt-packet';
import { launch } from '../../test/support/processes.ts';
import { until } from '../../test/support/wait.ts';
import { median, percentile, rounded, thousands } from '../figures.ts';
import { LoadClient } from '../load/client.ts';
import { withScope } from '../scope.ts';
import { skerry } from '../speed/contenders.ts';

const FLOOD = fileURLToPath(new URL('./flood.js', import.meta.url));
const PERIOD_MS = 5;
const FULL = { rounds: 3, warmMs: 2000, measureMs: 5000 };
const SMOKE = { rounds: 1, warmMs: 10, measureMs: 100 };

const ONE_LANE = 'Both in one lane';
const APART = 'A lane each';
const SETUPS = {
  'No lanes': undefined,
  [ONE_LANE]: '{ default = {} }',
  [APART]: '{ flood = { client_ids = "load*" } }',
};

/** A row for each flood, with each figure the median of the rounds. The alarms have the flood's kind of session. */
export async function besideFloods(floods, names, smoke, linkPorts = undefined) {
  const { rounds, ...timing } = smoke ? SMOKE : FULL;
  const setups = Object.entries(SETUPS).slice(smoke ? -1 : 0);
  const rows = [];
  for (const [name, load] of floods) {
    const runs = Object.fromEntries(setups.map(([setup]) => [setup, []]));
    for (let round = 0; round < rounds; round++) {
      for (const [setup, lanes] of setups) {
        const trial = async (scope) => {
          const ports = await skerry(scope, names, { lanes, linkPorts });
          return beside(scope, ports, { ...load, ...timing, ...(smoke && { ahead: Math.min(load.ahead, 100) }) });
        };
        runs[setup].push(await withScope(trial));
      }
    }
    const figure = (setup, key) => median(runs[setup].map((run) => run[key]));
    const cells = setups.map(([setup]) => [
      setup,
      `${rounded(figure(setup, 'p50'))} and ${rounded(figure(setup, 'p99'))} ms, beside ${thousands(figure(setup, 'flood'))}`,
    ]);
    const gain = smoke ? {} : { '99th percentile': `1/${(figure(ONE_LANE, 'p99') / figure(APART, 'p99')).toFixed(1)}` };
    rows.push({ Flood: name, ...Object.fromEntries(cells), ...gain });
  }
  return rows;
}

/** Alarms are sent by the clock, whether or not the last has come, and all must arrive. */
async function beside(scope, { from, to }, load) {
  const connect = (port, clientId) => LoadClient.connect(scope, port, { clientId, clean: !load.persistent });
  const [sender, receiver] = [await connect(from, 'sensor'), await connect(to, 'panel')];
  await receiver.subscribe(['alarm'], 1);
  let latenciesMs = [];
  receiver.onMessage = (buffer, start) => latenciesMs.push(performance.now() - buffer.readDoubleBE(start));

  async function ring(durationMs, periodMs) {
    latenciesMs = [];
    let sent = 0;
    for (const untilMs = performance.now() + durationMs; performance.now() < untilMs; await sleep(periodMs)) {
      const payload = Buffer.alloc(64);
      payload.writeDoubleBE(performance.now());
      sender.socket.write(packets.generate({ cmd: 'publish', topic: 'alarm', qos: 1, messageId: ++sent, payload }));
    }
    await until(() => latenciesMs.length === sent, 'the last alarms', 60_000);
  }
  await ring(load.warmMs / 2, 0);
  const flood = launch(scope, [process.execPath, FLOOD, JSON.stringify({ ports: { from, to }, load })]);
  await flood.waitFor(/flooding/, 60_000);
  await ring(load.measureMs, PERIOD_MS);
  const [, perSecond] = await flood.waitFor(/(\S+) a second/, 60_000);
  return { p50: median(latenciesMs), p99: percentile(latenciesMs, 99), flood: Number(perSecond) };
}
