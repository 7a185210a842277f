// What the ring's length does to ordered topics. Time is simulated, so links and disks count and processors do not.
import packets from 'mqtt-packet';
import { ringFault } from '../../test/simulator/ordered.ts';
import { World } from '../../test/simulator/world.ts';
import { median, printTable, rounded } from '../figures.ts';

const WAN = { delayMs: 10, bytesPerMs: 12_500 };
const SYNC_MS = 2;
const PAYLOAD_BYTES = 64;
const LONE_MESSAGES = 15;

export function simulateRings(smoke) {
  printTable(
    `Simulated: ordered messages of ${PAYLOAD_BYTES} B, over links of 100 Mbit/s with round trips of 20 ms, and syncs of ${SYNC_MS} ms`,
    (smoke ? [3] : [3, 10, 30]).map((clusters) => measureRing(clusters, smoke ? 3000 : 450_000)),
  );
}

function measureRing(clusters, messages) {
  const world = new World();
  Object.assign(world.internet.wan, WAN);
  world.build(Object.fromEntries(Array.from({ length: clusters }, (_, index) => [`site${index}-`, 1])));
  const { brokers } = world;
  for (const host of brokers) host.syncMs = SYNC_MS;
  const clients = brokers.map((host) => world.subscriber(host, '$ordered/lone', 1));
  const formed = () => !ringFault(brokers) && brokers[0].status().ordering.voters.length === clusters;
  world.until(formed, 'the ring', 60_000, 100);

  const loneMs = (client) => {
    world.run(1000);
    const before = client.received.length;
    client.publish('$ordered/lone', Buffer.alloc(PAYLOAD_BYTES), 1);
    return world.until(() => clients.every(({ received }) => received.length > before), 'a lone message', 30_000, 0.5);
  };
  const medianMs = (clientOf) =>
    rounded(median(Array.from({ length: LONE_MESSAGES }, (_, turn) => loneMs(clientOf(turn)))));
  // The first from each site may have links to dial.
  clients.forEach(loneMs);
  const row = {
    Clusters: clusters,
    'A lone message to all, ms': medianMs(() => clients[0]),
    'If the token rests elsewhere': medianMs((turn) => clients[turn % clusters]),
    'Messages a second': rounded((1000 * messages) / floodMs(world, messages)),
  };
  world.close();
  return row;
}

/** All sites publish their share at once. Gives the time until every broker has delivered the last. */
function floodMs(world, messages) {
  const { brokers, random } = world;
  const last = brokers[0].status().ordering.number + messages;
  const publish = () =>
    packets.generate({
      cmd: 'publish',
      topic: '$ordered/flood',
      payload: random.id(PAYLOAD_BYTES).slice(0, PAYLOAD_BYTES),
    });
  const share = Buffer.concat(Array.from({ length: messages / brokers.length }, publish));
  for (const host of brokers) {
    const stream = host.connect(world.process).on('data', () => {});
    stream.write(Buffer.concat([packets.generate({ cmd: 'connect', clientId: `flood-${host.name}` }), share]));
  }
  const done = ({ broker }) => broker.router.ordered.parts.sequence.log.cursor === last;
  return world.until(() => brokers.every(done), 'the flood', 120_000, 5);
}
