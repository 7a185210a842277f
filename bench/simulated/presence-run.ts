// One size of the presence part, in a process of its own. It is given the size, and answers with the figures.
import assert from 'node:assert/strict';
import { metered } from '../../test/simulator/meter.ts';
import { FIRST_SITE, LargeNetwork } from './large-network.ts';
import { answer, givenSize } from './own-process.ts';
import { IDLE_MS, REST_MS, Rest } from './rest.ts';

const WINDOW_MS = 10_000;
/** Out of step with the brokers' ticks, which would otherwise always find the process in the same state. */
const FLAP_MS = 23;
/** Every broker's list of one service is checked, and all lists of so many brokers. */
const SAMPLES = 10;

const size = givenSize();
const nameOf = (member, number) => `service-${member * size.services + number}`;

/** Every site has the same services, spread over its brokers. Each instance has a connection of its own. */
class Stations extends LargeNetwork {
  start(host) {
    const member = this.world.brokers.indexOf(host.start()) % size.members;
    for (let number = 0; number < size.services; number++) this.logIn(host, nameOf(member, number));
  }

  logIn(host, service) {
    const client = this.world.arrive(host, { id: `${host.name}-${service}` });
    this.subscribeAs(client, [{ topic: `$service/${service}`, qos: 1 }]);
    return client;
  }
}

shareEqualFilters();
const network = new Stations(size);
const { world } = network;
const { links } = metered(world, () => network.coldStart());
const start = { convergedMs: world.nowMs, startBytes: Math.max(...links.values()), instances: countInstances() };
world.run(WINDOW_MS + REST_MS);
const idle = new Rest(network, IDLE_MS);
// The last to be admitted, so that its changes cross its LAN too.
const host = network.members.findLast(({ cluster }) => cluster === FIRST_SITE);
answer({ ...start, rested: idle.figures, ...comeAndGo(), flapping: flap(), lossMs: loseBroker() });

/** Each broker has tables of its own. A thousand of them fit one process only if equal texts are one string. */
function shareEqualFilters() {
  const texts = new Map();
  const shared = (text) => texts.get(text) ?? texts.set(text, text).get(text);
  const { parse } = JSON;
  JSON.parse = (json) => {
    const parsed = parse(json);
    const change = parsed?.message ?? parsed;
    if (change?.filters) change.filters = change.filters.map(shared);
    return parsed;
  };
}

function countInstances() {
  const sample = world.brokers.filter((_, index) => index % Math.ceil(world.brokers.length / SAMPLES) === 1);
  for (const { broker } of sample) {
    const { services } = broker.router;
    const count = services.names.reduce((sum, name) => sum + services.instances(name).length, 0);
    assert.equal(count, world.brokers.length * size.services);
  }
  assert.ok(allHave(nameOf(0, 0), size.clusters));
  return world.brokers.length * size.services;
}

function allHave(service, count) {
  return world.running.every(({ broker }) => broker.router.services.instances(service).length === count);
}

function timeUntil(service, count) {
  return world.until(() => allHave(service, count), `${count} of ${service} everywhere`, 10_000, 10);
}

function comeAndGo() {
  const figures = {};
  const step = (name, action, count) => {
    figures[name] = idle.cost(() => {
      action();
      figures[`${name}Ms`] = timeUntil('newcomer', count);
      world.run(WINDOW_MS - figures[`${name}Ms`]);
    });
  };
  const clients = [];
  step('login', () => clients.push(network.logIn(host, 'newcomer')), 1);
  step('logout', () => clients[0].leave(), 0);
  return figures;
}

/** Gives the updates that cross a link in a second. */
function flap() {
  const { messages } = metered(world, () => {
    for (let elapsedMs = 0; elapsedMs < WINDOW_MS; elapsedMs += FLAP_MS) {
      const client = network.logIn(host, 'flapper');
      const onlineMs = world.random.between(1, FLAP_MS - 1);
      world.run(onlineMs);
      client.leave();
      world.run(FLAP_MS - onlineMs);
    }
  });
  timeUntil('flapper', 0);
  return (1000 * messages.of('change')) / (size.clusters - 1) / WINDOW_MS;
}

/** From the moment that its representative misses it. */
function loseBroker() {
  const { router } = network.representatives.find(({ cluster }) => cluster === FIRST_SITE).broker;
  host.powerOff();
  world.until(() => router.membership.members.length < size.members, 'the loss');
  return timeUntil(nameOf(world.brokers.indexOf(host), 0), size.clusters - 1);
}
