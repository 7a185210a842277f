// What a large network says to itself, in the simulator.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { megabytes, printTable, rounded } from '../figures.ts';
import { FILTERS } from './large-network.ts';

/** Every broker holds every distinct filter. A thousand copies of 80,000 do not fit one process. */
const SIZES = [
  { clusters: 10, members: 10, ownFilters: FILTERS },
  { clusters: 100, members: 10, ownFilters: 8 },
];
const SMOKE_SIZES = [{ clusters: 2, members: 2, ownFilters: 8 }];
const HEAP_MB = 10_000;

const bytes = (count) => `${rounded(Math.round(count))} B`;
const rate = (count) => `${bytes(count)}/s`;
const cost = ({ link, lan }) => `${bytes(link)} a link, ${bytes(lan)} a LAN`;

/** A name, how to read it from a run, and the aim. */
const ROWS = [
  ['Distinct filters', (run) => run.distinctFilters.toLocaleString('en')],
  [`Of a broker's ${FILTERS}, its own alone`, (run) => run.size.ownFilters],
  ['Cold start to right tables everywhere', (run) => `${rounded(run.convergedMs / 1000)} s`],
  ['Cold start, the busiest link', (run) => megabytes(run.startBytes)],
  ['Idle member', (run) => rate(run.rested.member), 'under 1,000'],
  ['Idle representative', (run) => rate(run.rested.representative), 'under 5,000'],
  ['Idle link between clusters', (run) => rate(run.rested.link), 'under 200'],
  ['Idle link to the manager', (run) => rate(run.rested.managerLink), 'under 200'],
  ['Representative just after use, its extra links still open', (run) => rate(run.used.representative)],
  ['CPU for an idle broker', (run) => `${rounded(run.rested.cpuMs)} ms/s`],
  ['Unsubscribe', (run) => cost(run.changes.unsubscribe)],
  ['Subscribe, with its pulls of retained messages', (run) => cost(run.changes.subscribe)],
  ['A member joins, outside its cluster', (run) => cost(run.moves.join)],
  ['A member leaves, outside its cluster', (run) => cost(run.moves.leave)],
  [
    'What those two send over the WAN',
    ({ moves }) => [...new Set([...moves.join.news, ...moves.leave.news])].join(', '),
    'the change',
  ],
  ["The simulator's memory", (run) => megabytes(run.peakBytes)],
];

export async function measure({ smoke }) {
  const runs = [];
  for (const size of smoke ? SMOKE_SIZES : SIZES) runs.push({ size, ...(await inOwnProcess(size)) });
  const heading = ({ clusters, members }) => `${rounded(clusters * members)} brokers in ${clusters} clusters`;
  printTable(
    'Control traffic, in whole IP packets, sent and received together. Idle figures are those of the worst',
    ROWS.map(([name, read, aim]) => ({
      Simulated: name,
      ...Object.fromEntries(runs.map((run) => [heading(run.size), read(run)])),
      Aim: aim,
    })),
  );
}

async function inOwnProcess(size) {
  const child = fork(new URL('./control-run.js', import.meta.url), [JSON.stringify(size)], {
    execArgv: [`--max-old-space-size=${HEAP_MB}`, '--max-semi-space-size=128'],
  });
  const answers = [];
  child.on('message', (figures) => answers.push(figures));
  const [code, signal] = await once(child, 'close');
  if (answers.length === 0) throw new Error(`the run with ${size.clusters} clusters ended with ${signal ?? code}`);
  return answers[0];
}
