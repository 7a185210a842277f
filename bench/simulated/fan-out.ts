// What a message costs on the WAN, in the simulator.
import { metered } from '../../test/simulator/meter.ts';
import { printTable, rounded } from '../figures.ts';
import { Broadcast, PAYLOAD_BYTES, topicOf } from './broadcast.ts';

const CLUSTERS = [5, 20, 100];
const TOPICS = 100;
const CONTENT_BYTES = PAYLOAD_BYTES + topicOf(0).length;
const HEARTBEATS_MS = 2000;

const BUSY = { messages: 1000, burst: 100, pauseMs: 10 };
/** Each travels by itself. */
const LONE = { messages: 100, burst: 1, pauseMs: 10 };

const FAN_OUT_LOADS = [
  ['busy, one topic', { ...BUSY, qos: 0, topics: 1 }],
  ['lone, one topic', { ...LONE, qos: 0, topics: 1 }],
  [`busy, ${TOPICS} topics`, { ...BUSY, qos: 0, topics: TOPICS }],
  [`busy, ${TOPICS} topics, QoS 1`, { ...BUSY, qos: 1, topics: TOPICS }],
  [`lone, ${TOPICS} topics`, { ...LONE, qos: 0, topics: TOPICS }],
  [`lone, ${TOPICS} topics, QoS 1`, { ...LONE, qos: 1, topics: TOPICS }],
];

const ON_ONE_LINK = { ...BUSY, messages: 20_000, topics: TOPICS };
const LINK_LOADS = [
  ['10,000 a second, 100 at a time, one topic', { ...ON_ONE_LINK, topics: 1 }],
  ['the same, each of another topic than the last', ON_ONE_LINK],
  ['the same, from 4 publishers at one broker', { ...ON_ONE_LINK, publishers: 4 }],
  ['the same, from publishers at 4 brokers', { ...ON_ONE_LINK, publishers: 4, origins: 4 }],
  ['10,000 a second, 10 at a time', { ...ON_ONE_LINK, burst: 10, pauseMs: 1 }],
  ['10,000 a second, one at a time', { ...ON_ONE_LINK, burst: 1, pauseMs: 0.1 }],
  ['the same, on a link of 10 Mbit/s, which they fill', { ...ON_ONE_LINK, burst: 1, pauseMs: 0.1, bytesPerMs: 1250 }],
  ['a lone message each second', { ...LONE, pauseMs: 1000, topics: TOPICS }],
];

export function measure({ smoke }) {
  const scaled = (loads) =>
    loads.map(([name, load]) => [name, smoke ? { ...load, messages: Math.min(load.messages, 2 * load.burst) } : load]);
  printTable(
    `Bytes that a cluster sends over the WAN for a message of ${CONTENT_BYTES} B, in whole IP packets`,
    (smoke ? [4] : CLUSTERS).flatMap((clusters) => fanOut(clusters, scaled(FAN_OUT_LOADS))),
  );
  printTable(
    "Bytes for a message on one link, both ways, beyond its topic and payload (aim: Skerry's under 16 on a busy link)",
    scaled(LINK_LOADS).map(([name, load]) => ({ Messages: name, ...overhead(load, 0), ...overhead(load, 1) })),
  );
}

function fanOut(clusters, loads) {
  const trees = new Broadcast(clusters);
  const copies = new Broadcast(clusters, { fanOut: clusters });
  const alongTree = copiesAlongTree(trees.parents);
  const rows = loads.map(([name, load]) => {
    const [byTrees, byCopies] = [trees, copies].map((network) => sentBytes(network, load));
    const copyBytes = byCopies.source / clusters;
    return {
      Clusters: clusters,
      Messages: name,
      'Skerry: source': rounded(byTrees.source),
      'Skerry: busiest relay': rounded(byTrees.relay),
      'A copy to each: source': rounded(byCopies.source),
      'Along the tree (derived): source': rounded(alongTree.source * copyBytes),
      'Along the tree (derived): busiest relay': rounded(alongTree.relay * copyBytes),
      "Skerry: the source's heartbeats": `${rounded(byTrees.heartbeats)} B/s`,
    };
  });
  for (const { world } of [trees, copies]) world.close();
  return rows;
}

/** For each message, beyond the heartbeats of the links, which a first round has dialled. */
function sentBytes(network, load) {
  const { world, source, sinks } = network;
  network.send({ ...load, messages: load.topics, burst: load.topics });
  const idle = metered(world, () => world.run(HEARTBEATS_MS)).wan.sent;
  const beganAtMs = world.nowMs;
  const { sent } = network.send(load).wan;
  const heartbeats = (host, durationMs) => (idle.of(host) * durationMs) / HEARTBEATS_MS;
  const each = (host) => (sent.of(host) - heartbeats(host, world.nowMs - beganAtMs)) / load.messages;
  return { source: each(source), relay: Math.max(...sinks.map(each)), heartbeats: heartbeats(source, 1000) };
}

/** Each cluster would pass a message on to all of its neighbours but the one that it came from. */
function copiesAlongTree(parents) {
  const neighbours = (cluster) =>
    [...parents.values()].filter((parent) => parent === cluster).length + Number(parents.get(cluster) !== null);
  const relays = [...parents.keys()].filter((cluster) => cluster !== 'source');
  return { source: neighbours('source'), relay: Math.max(...relays.map(neighbours)) - 1 };
}

function overhead({ origins, bytesPerMs = Number.POSITIVE_INFINITY, ...load }, qos) {
  const network = new Broadcast(1, { origins });
  network.world.internet.wan.bytesPerMs = bytesPerMs;
  const { links, written } = network.send({ ...load, qos });
  network.world.close();
  const ends = `${network.sinks[0].name} ${network.source.name}`;
  const beyond = (bytes) => rounded(bytes.of(ends) / load.messages - CONTENT_BYTES);
  return { [`QoS ${qos}: Skerry's`]: beyond(written), [`QoS ${qos}: with TLS, TCP and IP`]: beyond(links) };
}
