// Serves the real page over a network that is made up, for what is too large or too odd to run.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { dashboardAssets } from '../../broker/admin/dashboard/assets.ts';

/** As behind a reverse proxy. */
const PREFIX = '/skerry';
const PLACES = ['harbour', 'quarry', 'ferry', 'pumping-station-by-the-northern-breakwater', 'depot', 'mill', 'beacon'];

export function clusterOf(name, parent, members = [`${name}-1`]) {
  const figures = { ageMs: 500, version: '0.1.0', clients: 12, publishedPerS: 40, deliveredPerS: 95, problems: [] };
  const memberOf = (name, index) => ({
    name,
    addresses: [`192.0.2.${index + 1}:7701`],
    figures: { ...figures, clockOffsetMs: 3, clockErrorMs: 10, spareBytes: 48e9 },
  });
  return { name, parent, reachable: true, leaf: false, confined: false, members: members.map(memberOf) };
}

export function networkOf(clusters) {
  const link = { tree: true, roundTripMs: 24, bytesPerS: 18_400, queuedBytes: 0 };
  const linksOf = ({ name, parent }) => [
    { from: name, to: parent, ...link },
    { from: parent, to: name, ...link },
  ];
  return {
    program: 'broker',
    viewer: { broker: clusters[0].members[0].name, cluster: clusters[0].name },
    clusters: clusters.toSorted((one, other) => one.name.localeCompare(other.name)),
    links: clusters.filter(({ parent, reachable }) => parent && reachable).flatMap(linksOf),
    backlogs: [],
    away: [],
    events: [],
  };
}

/** Four children each, filled evenly. Some have long names, one has 32 members, and the last is lost. */
export function largeNetwork(count) {
  const nameOf = (index) => (index === 0 ? 'control' : `${PLACES[index % PLACES.length]}-${index}`);
  const parentOf = (index) => (index < 85 ? Math.floor((index - 1) / 4) : 21 + (index - 85) * 4);
  const clusters = Array.from({ length: count }, (_, index) => {
    const members = Array.from({ length: index === 2 ? 32 : 1 + (index % 3) }, (_, n) => `${nameOf(index)}-${n + 1}`);
    return clusterOf(nameOf(index), index === 0 ? null : nameOf(parentOf(index)), members);
  });
  const lost = Object.assign(clusters.at(-1), { reachable: false }).name;
  clusters[1].members[0].figures.problems = ['its disk has 180 MB to spare: free some, or it will refuse messages'];
  return {
    ...networkOf(clusters),
    backlogs: [
      { from: 'control', to: lost, bytes: 48e6, peakBytes: 48e6, growthBytesPerS: 21_000 },
      { from: 'control', to: nameOf(1), bytes: 3e6, peakBytes: 12e6, growthBytesPerS: -100_000 },
    ],
    away: [{ name: lost, cluster: lost, heldBytes: 48e6, holdLeftMs: 8e7 }],
    events: [{ atMs: Date.now(), kind: 'lost', cluster: lost, text: `cluster ${lost} is out of reach` }],
  };
}

/** From control to every `step`th cluster, three copies each. The first of them only relays. */
export function fanOutOf({ clusters }, step) {
  const others = clusters.filter(({ name, reachable }) => reachable && name !== 'control').map(({ name }) => name);
  const list = others.filter((_, index) => index % step === 0);
  return {
    topic: 'plant/alarm',
    from: 'control',
    subscribers: list.slice(1),
    held: clusters.filter(({ reachable }) => !reachable).map(({ name }) => name),
    hops: list.map((to, index) => ({ from: list[Math.floor(index / 3) - 1] ?? 'control', to })),
    remark: null,
  };
}

/** `pages` has the answers under /api/ by name, and may be changed at any time. */
export async function serveMock(t, pages) {
  const server = createServer((request, response) => {
    const [path] = request.url.split('?');
    const asset = path.startsWith(PREFIX) && dashboardAssets().get(path.slice(PREFIX.length));
    response.setHeader('content-security-policy', "default-src 'self'");
    if (asset) return response.setHeader('content-type', asset.type).end(asset.content);
    const answer = pages[path.replace(`${PREFIX}/api/`, '')];
    response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(answer ?? { error: 'no such page' }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}${PREFIX}/` };
}
