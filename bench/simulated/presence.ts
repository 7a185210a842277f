// What it costs a large network to know which services are online, in the simulator.
import { megabytes, rounded, seconds } from '../figures.ts';
import { inOwnProcess } from './own-process.ts';
import { cost, printRuns, rate } from './table.ts';

const SIZES = [
  { clusters: 10, members: 10, services: 80 },
  { clusters: 100, members: 10, services: 80 },
];
const SMOKE_SIZES = [{ clusters: 2, members: 2, services: 2 }];
/** Each of a thousand brokers knows 80,000 logins. */
const HEAP_MB = 14_000;

const ROWS = [
  ['Instances', (run) => run.instances.toLocaleString('en')],
  ['Cold start to all known everywhere', (run) => seconds(run.convergedMs)],
  ['Cold start, the busiest link', (run) => megabytes(run.startBytes)],
  ['Idle member', (run) => rate(run.rested.member), 'under 1,000'],
  ['Idle representative', (run) => rate(run.rested.representative)],
  ['Idle link between clusters', (run) => rate(run.rested.link)],
  ['A login shows everywhere', (run) => `${rounded(run.loginMs)} ms`, 'under 1,000'],
  ['A logout shows everywhere', (run) => `${rounded(run.logoutMs)} ms`, 'under 1,000'],
  ["A broker's loss shows everywhere, once detected", (run) => `${rounded(run.lossMs)} ms`, 'under 1,000'],
  ['A login costs', (run) => cost(run.login)],
  ['Updates for a process that flaps 40 times a second', (run) => `${rounded(run.flapping)}/s`, 'about 1'],
];

export async function measure({ smoke }) {
  const runs = [];
  for (const size of smoke ? SMOKE_SIZES : SIZES) runs.push(await inOwnProcess('./presence-run.js', size, HEAP_MB));
  printRuns(
    'Presence, in whole IP packets, sent and received together. Idle figures are those of the worst',
    ROWS,
    runs,
  );
}
