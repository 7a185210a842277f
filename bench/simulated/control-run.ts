// One size of the control part, in a process of its own. It is given the size, and answers with the figures.
import assert from 'node:assert/strict';
import { metered } from '../../test/simulator/meter.ts';
import { LargeNetwork, subscriptionOf } from './large-network.ts';

/** Links that were dialled for messages are given up after an idle minute, which one window begins. */
const REST_MS = 55_000;
/** It holds every periodic exchange, most of them a dozen times or more. */
const IDLE_MS = 60_000;
const WINDOW_MS = 10_000;
const CHANGES = 10;
const FIRST_SITE = 'site-0';

const size = JSON.parse(process.argv[2]);
const network = new LargeNetwork(size);
const { world } = network;

const start = coldStart();
network.use();
const used = idleFigures(rest(WINDOW_MS));
world.run(REST_MS);
const idle = rest(IDLE_MS);
const rested = idleFigures(idle);
const moves = joinAndLeave();
const changes = changeSubscriptions();
process.send({ ...start, used, rested, moves, changes, peakBytes: 1024 * process.resourceUsage().maxRSS });

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function coldStart() {
  const meter = metered(world, () => network.coldStart());
  const convergedMs = world.nowMs;
  network.check();
  return { convergedMs, distinctFilters: network.distinctFilters, startBytes: Math.max(...meter.links.values()) };
}

function rest(durationMs) {
  const beforeMs = cpuMs();
  const meter = metered(world, () => world.run(durationMs));
  return { meter, durationMs, cpuMs: cpuMs() - beforeMs };
}

/** All in a second, and of the worst. */
function idleFigures({ meter, durationMs, cpuMs }) {
  const perS = (count) => (1000 * count) / durationMs;
  const worst = (hosts) => perS(Math.max(...hosts.map((host) => meter.bytesOf(host))));
  const worstLink = (test) =>
    perS(Math.max(...[...meter.links].flatMap(([ends, bytes]) => (test(ends) ? [bytes] : []))));
  return {
    cpuMs: perS(cpuMs) / (size.clusters * size.members),
    member: worst(network.members),
    representative: worst(network.representatives),
    link: worstLink((ends) => !ends.includes('manager')),
    managerLink: worstLink((ends) => ends.includes('manager')),
  };
}

/** What `work` makes hosts send beyond what they do when idle: for each link of the tree, and on each LAN but the first. */
function cost(work) {
  const beganAtMs = world.nowMs;
  const meter = metered(world, work);
  const extra = (bytesOf) => bytesOf(meter) - (bytesOf(idle.meter) * (world.nowMs - beganAtMs)) / idle.durationMs;
  const elsewhere = world.running.filter(({ cluster }) => cluster !== FIRST_SITE);
  return {
    link: extra(({ wan }) => wan.sent.total) / (size.clusters - 1),
    lan: extra(({ lan }) => elsewhere.reduce((sum, host) => sum + lan.sent.of(host), 0)) / (size.clusters - 1),
    news: meter.news,
  };
}

/** In a cluster that has retained messages. The broker has no clients, so only its coming and going counts. */
function joinAndLeave() {
  const host = network.addHost(FIRST_SITE, size.members);
  const move = (action, members) => {
    const figures = cost(() => {
      action();
      world.run(WINDOW_MS);
    });
    for (const { broker } of world.running)
      assert.equal(broker.router.books.directory.members(FIRST_SITE).length, members);
    return figures;
  };
  return { join: move(() => host.start(), size.members + 1), leave: move(() => host.stop(), size.members) };
}

/** One at a time, so that none shares a message with another. Each is of a filter that no other broker has. */
function changeSubscriptions() {
  const each = (change) => {
    const { link, lan } = cost(() => {
      for (let count = 0; count < CHANGES; count++) {
        change(world.brokers[(37 * count) % network.clients.size]);
        world.run(WINDOW_MS / CHANGES);
      }
    });
    network.check();
    return { link: link / CHANGES, lan: lan / CHANGES };
  };
  return {
    unsubscribe: each((host) => network.clients.get(host).unsubscribe(subscriptionOf(host.name, 1).topic)),
    subscribe: each((host) => network.subscribe(host, subscriptionOf(host.name, 1))),
  };
}
