// Ordered topics over three clusters, and in the simulator over more.
import { median, printTable, rounded } from '../figures.ts';
import { runLoad } from '../load/load.ts';
import { withScope } from '../scope.ts';
import { simulateRings } from '../simulated/rings.ts';
import { skerry } from './contenders.ts';

const SITES = 3;
const RUNS = 3;

const NETWORKS = {
  'Three clusters of one': [['a1', 'b1', 'c1']],
  'The same, 20 ms sync': [['a1', 'b1', 'c1'], { slowSync: true }],
  'Three clusters of two, clients at the members': [['a1', 'a2', 'b1', 'b2', 'c1', 'c2']],
};

const ORDERED = {
  qos: 1,
  version: 5,
  subscribers: SITES,
  topics: (publisher, run) => [`$ordered/${run}/${publisher}`],
};
const BUSY = { ...ORDERED, publishers: SITES, ahead: 4000, warmMs: 2000, measureMs: 3000 };
const LONE = { ...ORDERED, publishers: 1, ahead: 1 };

export async function measure({ smoke }) {
  const rows = [];
  for (const [name, [brokers, options]] of Object.entries(NETWORKS).slice(0, smoke ? 1 : undefined)) {
    rows.push({ Network: name, ...(await withScope((scope) => measureNetwork(scope, brokers, options, smoke))) });
  }
  printTable(
    'Ordered messages of 64 B at QoS 1, with a publisher and subscribers at each site (aim: 20,000 a second)',
    rows,
  );
  simulateRings(smoke);
}

async function measureNetwork(scope, names, options, smoke) {
  const { servers } = await skerry(scope, names, options);
  const perSite = servers.length / SITES;
  const ports = servers.filter((_, index) => index % perSite === perSite - 1).map(({ mqttPort }) => mqttPort);
  const medianOf = async (load, figure) => {
    const figures = [];
    for (let left = smoke ? 1 : RUNS; left > 0; left--) {
      const brief = smoke ? { warmMs: 100, measureMs: 100 } : {};
      figures.push(figure(await runLoad({ from: ports, to: ports, servers }, { ...load, ...brief })));
    }
    return rounded(median(figures));
  };
  return {
    'Messages a second': await medianOf(BUSY, ({ perSecond }) => perSecond / SITES),
    'With persistent sessions': await medianOf({ ...BUSY, persistent: true }, ({ perSecond }) => perSecond / SITES),
    'A lone message, ms': await medianOf(LONE, ({ latencyUs }) => latencyUs / 1000),
  };
}
