// One size of the control part, in a process of its own. It is given the size, and answers with the figures.
import assert from 'node:assert/strict';
import { metered } from '../../test/simulator/meter.ts';
import { FIRST_SITE, LargeNetwork, subscriptionOf } from './large-network.ts';
import { answer, givenSize } from './own-process.ts';
import { IDLE_MS, REST_MS, Rest } from './rest.ts';

const WINDOW_MS = 10_000;
const CHANGES = 10;

const size = givenSize();
const network = new LargeNetwork(size);
const { world } = network;

const start = coldStart();
network.use();
const used = new Rest(network, WINDOW_MS).figures;
world.run(REST_MS);
const idle = new Rest(network, IDLE_MS);
answer({ ...start, used, rested: idle.figures, moves: joinAndLeave(), changes: changeSubscriptions() });

function coldStart() {
  const meter = metered(world, () => network.coldStart());
  const convergedMs = world.nowMs;
  network.check();
  return { convergedMs, distinctFilters: network.distinctFilters, startBytes: Math.max(...meter.links.values()) };
}

/** In a cluster that has retained messages. The broker has no clients, so only its coming and going counts. */
function joinAndLeave() {
  const host = network.addHost(FIRST_SITE, size.members);
  const move = (action, members) => {
    const figures = idle.cost(() => {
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
    const { link, lan } = idle.cost(() => {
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
