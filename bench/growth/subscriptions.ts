// A million subscriptions: what they cost one broker, and what they cost the brokers that must know of them.
import { printTable } from '../figures.ts';
import { withScope } from '../scope.ts';
import { measureAlone } from './subscriptions/alone.ts';
import { measureNetwork } from './subscriptions/network.ts';

const BASELINE = 1000;

const SPEED_BOUND = 'at least 0.5 ×';
const BOUNDS = { 'ready after SIGKILL': '10 s', 'ready after a clean stop': '10 s' };

export async function measure({ smoke }) {
  const sizes = smoke ? [BASELINE] : [100_000, 1_000_000];
  const timing = smoke ? { warmMs: 20, measureMs: 50 } : { warmMs: 1500 };
  const inNetwork = () => atEach(sizes, measureNetwork);
  // A smoke run mostly waits for brokers to start, and may do all of that at once.
  const early = smoke ? inNetwork() : undefined;
  const atOne = atEach([...new Set([BASELINE, ...sizes])], (scope, size) => measureAlone(scope, size, timing));
  const [alone] = await Promise.all([atOne, early]);
  printSizes('Subscriptions at one broker, a tenth with wildcards', alone, ({ costs }) => costs, BOUNDS);

  const baseline = alone.get(BASELINE).speeds;
  const compared = (perSecond, load) =>
    `${Math.round(perSecond / 1000)}k (${(perSecond / baseline[load]).toFixed(2)} ×)`;
  printSizes(
    'Deliveries a second',
    alone,
    ({ speeds }) => mapValues(speeds, compared),
    mapValues(baseline, () => SPEED_BOUND),
  );
  printSizes('The same subscriptions at a1, in a network', await (early ?? inNetwork()), (figures) => figures);
}

async function atEach(sizes, work) {
  const results = new Map();
  for (const size of sizes) results.set(size, await withScope((scope) => work(scope, size)));
  return results;
}

function printSizes(title, results, figuresOf, bounds = undefined) {
  const columns = [...results].map(([size, result]) => [size.toLocaleString('en'), figuresOf(result)]);
  const rows = Object.keys(columns[0][1]).map((name) => ({
    '': name,
    ...Object.fromEntries(columns.map(([heading, figures]) => [heading, figures[name]])),
    ...(bounds && { bound: bounds[name] }),
  }));
  printTable(title, rows);
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
