// What a large network says to itself, in the simulator.
import { megabytes, rounded, seconds } from '../figures.ts';
import { FILTERS } from './large-network.ts';
import { inOwnProcess } from './own-process.ts';
import { cost, printRuns, rate } from './table.ts';

/** Every broker holds every distinct filter. A thousand copies of 80,000 do not fit one process. */
const SIZES = [
  { clusters: 10, members: 10, ownFilters: FILTERS },
  { clusters: 100, members: 10, ownFilters: 8 },
];
const SMOKE_SIZES = [{ clusters: 2, members: 2, ownFilters: 8 }];
const HEAP_MB = 10_000;

const ROWS = [
  ['Distinct filters', (run) => run.distinctFilters.toLocaleString('en')],
  [`Of a broker's ${FILTERS}, its own alone`, (run) => run.size.ownFilters],
  ['Cold start to right tables everywhere', (run) => seconds(run.convergedMs)],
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
];

export async function measure({ smoke }) {
  const runs = [];
  for (const size of smoke ? SMOKE_SIZES : SIZES) runs.push(await inOwnProcess('./control-run.js', size, HEAP_MB));
  printRuns(
    'Control traffic, in whole IP packets, sent and received together. Idle figures are those of the worst',
    ROWS,
    runs,
  );
}
