import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { ignore } from '../../wire/ignore.ts';
import { createNetwork, launch, run, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { connectLibrary } from './library-clients.ts';
import { startThreeSites } from './three-sites.ts';

const SERVICE_PROCESS = fileURLToPath(new URL('./service-process.js', import.meta.url));
const PRESENCE_LIMIT_MS = 1000;
const FAR_DELAY_MS = 20;
const MAX_PACKET_BYTES = 2 ** 16;
const NOBODY = { name: 'NoRespondersError' };

const msSince = (startMs) => Math.round(performance.now() - startMs);
const subnetOf = ({ gateway }) => gateway.replace(/1$/, '0/24');

/** An instance that answers a request with its own name, which is its broker's. `heard` has what else it was sent. */
async function logIn(t, broker, service, options = {}) {
  const heard = [];
  const take = (message) => (message.text === 'who?' ? message.reply(broker.name) : heard.push(message));
  const connection = await connectLibrary(t, broker);
  return Object.assign(await connection.login(service, take, { instance: `${service}-${broker.name}`, ...options }), {
    heard,
  });
}

const logInAll = (t, brokers, service) => Promise.all(brokers.map((broker) => logIn(t, broker, service)));

/** The names of the brokers whose instances answer `count` requests, one after the other. */
async function whoAnswers(caller, to, count = 1) {
  const names = [];
  while (names.length < count) names.push((await caller.request(to, 'who?', { timeoutMs: 10_000 })).text);
  return names.sort();
}

/** Gives a function that waits until each broker lists an instance at just these others, and gives when the last did. */
async function watchPresence(t, brokers, service) {
  const lists = new Map();
  for (const broker of brokers) {
    await (await connectLibrary(t, broker)).watch(service, (instances) => {
      lists.set(broker, { names: String(instances.map((one) => one.broker).sort()), atMs: performance.now() });
    });
  }
  return async (watchers, hosts) => {
    const names = String(hosts.map(({ name }) => name).sort());
    const awaited = `${watchers.map(({ name }) => name)} to list ${service} at ${names || 'no broker'}`;
    await until(() => watchers.every((watcher) => lists.get(watcher).names === names), awaited, 30_000);
    return Math.max(...watchers.map((watcher) => lists.get(watcher).atMs));
  };
}

async function eachAddressForm(t, { a1, a2, b1, b2, c2 }) {
  const caller = await logIn(t, a2, 'kiosk');
  await t.throwsAsync(caller.send('tickets', 'anybody?'), NOBODY);
  const instances = await logInAll(t, [b1, b2, c2], 'tickets');

  // The far cluster comes first by name, and has more instances.
  const startMs = performance.now();
  t.deepEqual(await whoAnswers(caller, 'tickets', 4), ['c2', 'c2', 'c2', 'c2']);
  t.log(`four calls to the nearest cluster, with the measuring, took ${msSince(startMs)} ms`);
  t.deepEqual(await whoAnswers(caller, 'tickets/b', 2), ['b1', 'b2']);
  t.deepEqual(await whoAnswers(caller, 'tickets/b/tickets-b2', 2), ['b2', 'b2']);
  for (const to of ['tickets/.', 'tickets/a', 'tickets/c/tickets-b2']) await t.throwsAsync(caller.send(to, ''), NOBODY);

  instances.push(await logIn(t, a1, 'tickets'));
  for (const to of ['tickets', 'tickets/.']) t.deepEqual(await whoAnswers(caller, to, 2), ['a1', 'a1']);

  await caller.send('tickets/*', 'closing');
  // Each answers in order, so after this all have had what was sent to them.
  for (const { address } of instances) await whoAnswers(caller, address);
  const reached = instances.flatMap(({ address, heard }) => heard.map(() => address.cluster));
  t.deepEqual(reached.sort(), ['a', 'b', 'c']);
  for (const { sender } of instances.flatMap(({ heard }) => heard)) t.deepEqual(sender, caller.address);

  const { stdout } = await run(t, ['services', 'tickets'], { host: c2.host });
  t.deepEqual(stdout.match(/tickets-\w+/g), ['tickets-a1', 'tickets-b1', 'tickets-b2', 'tickets-c2']);
}

async function evenShare(t, { a2, c1, c2 }) {
  const workers = await Promise.all([c1, c1, c2, c2].map((at, n) => logIn(t, at, 'print', { instance: `p${n}` })));
  const caller = await logIn(t, a2, 'office');
  const jobs = Array.from({ length: 400 }, (_, number) => number);
  await Promise.all(jobs.map((number) => caller.send('print/c', String(number))));
  const done = () => workers.flatMap(({ heard }) => heard.map(({ text }) => Number(text)));
  await until(() => done().length >= jobs.length, 'all jobs');
  t.deepEqual(
    workers.map(({ heard }) => heard.length),
    [100, 100, 100, 100],
  );
  t.deepEqual(
    done().sort((one, other) => one - other),
    jobs,
  );
}

async function killInMidConversation(t, { brokers, a2, b2 }) {
  const untilListed = await watchPresence(t, brokers, 'till');
  const calls = [];
  const onConversation = (conversation) => {
    conversation.confirm();
    calls.push(conversation);
  };
  const audit = await logIn(t, a2, 'audit', { onConversation });
  const doomed = launch(t, [process.execPath, SERVICE_PROCESS], { host: b2.host });
  await doomed.waitFor(/^ready$/m);
  const [called] = calls;
  t.is((await called.receive()).text, 'opened');
  const calling = await audit.begin('till');
  const ledger = randomBytes(5 * MAX_PACKET_BYTES);
  await calling.send(ledger);
  t.true(ledger.equals((await calling.receive()).bytes));
  await untilListed(brokers, [b2]);

  const killedMs = performance.now();
  doomed.signal('SIGKILL');
  const sending = calling.send(ledger).catch(ignore);
  const aborted = { name: 'ConversationAbortedError' };
  await Promise.all([calling, called].map((one) => t.throwsAsync(one.receive({ timeoutMs: 10_000 }), aborted)));
  const abortMs = msSince(killedMs);
  const presenceMs = Math.round((await untilListed(brokers, [])) - killedMs);
  t.log(`after SIGKILL, both conversations were aborted in ${abortMs} ms, and six brokers knew in ${presenceMs} ms`);
  t.true(abortMs <= PRESENCE_LIMIT_MS);
  t.true(presenceMs <= PRESENCE_LIMIT_MS);
  await sending;
  await t.throwsAsync(audit.begin('till'), NOBODY);
}

test('across three sites: each address form, an even share, and an instance killed in mid-conversation', async (t) => {
  const started = await startThreeSites(t, {
    settings: { maxPacketBytes: MAX_PACKET_BYTES },
    beforeStart: ({ sites }) => sites.b.delay(FAR_DELAY_MS),
  });
  await eachAddressForm(t, started);
  await evenShare(t, started);
  await killInMidConversation(t, started);
});

/** The broker a1, which represents the root, and then the `others`. The name `b1` implies the site and cluster b. */
async function startBrokers(t, sites, others) {
  const network = await createNetwork(t);
  const manager = await network.manager({ host: sites.a.host() });
  const start = (name) => network.broker(name, { host: sites[name[0]].host(), manager: manager.address });
  const a1 = await start('a1');
  await until(async () => (await manager.status()).root === 'a', 'a to become the root');
  const brokers = [a1, ...(await Promise.all(others.map(start)))];
  await untilFormed(brokers);
  return { brokers, manager };
}

/** Silently drops all between the two groups of hosts, and gives the function that ends that. */
function split(some, others) {
  const deafen = (host, to) =>
    host.nft(`table ip split {
      chain split { type filter hook prerouting priority -500; ip saddr { ${to.map(({ address }) => address)} } drop; }
    }`);
  for (const host of some) deafen(host, others);
  for (const host of others) deafen(host, some);
  return () => {
    for (const host of [...some, ...others]) host.nft('delete table ip split');
  };
}

test('five brokers that are split 2 + 3, through a cluster, work on both sides and are whole again after', async (t) => {
  const lab = createLab(t);
  const sites = { a: lab.site('a'), b: lab.site('b'), c: lab.site('c') };
  const { brokers, manager } = await startBrokers(t, sites, ['a2', 'a3', 'b1', 'c1']);
  const [a1, a2, a3, b1, c1] = brokers;
  const sides = [
    [a1, b1],
    [a2, a3, c1],
  ];
  const untilListed = await watchPresence(t, brokers, 'doors');
  const instances = new Map((await logInAll(t, brokers, 'doors')).map((instance, at) => [brokers[at], instance]));
  const addressAt = (broker) => instances.get(broker).address;
  async function assertReaching(reachable) {
    for (const from of reachable) {
      for (const to of brokers) {
        const asked = whoAnswers(instances.get(from), addressAt(to));
        if (reachable.includes(to)) t.deepEqual(await asked, [to.name]);
        else await t.throwsAsync(asked, NOBODY);
      }
    }
  }
  await untilListed(brokers, brokers);

  const [small, large] = sides.map((side) => side.map(({ host }) => host));
  const splitMs = performance.now();
  const heal = split(small, [...large, manager.host]);
  for (const side of sides) {
    const tookMs = Math.round((await untilListed(side, side)) - splitMs);
    t.log(`the side of ${side.length} listed just its own instances after ${tookMs} ms`);
  }
  for (const side of sides) await assertReaching(side);
  await Promise.all([logIn(t, b1, 'lights'), logIn(t, c1, 'lights')]);
  t.deepEqual(await whoAnswers(instances.get(a1), 'lights'), ['b1']);
  t.deepEqual(await whoAnswers(instances.get(a3), 'lights'), ['c1']);

  const healedMs = performance.now();
  heal();
  await untilFormed(brokers);
  t.log(
    `all five listed all instances ${Math.round((await untilListed(brokers, brokers)) - healedMs)} ms after the heal`,
  );
  await assertReaching(brokers);
  t.deepEqual(await whoAnswers(instances.get(b1), 'lights/c'), ['c1']);
  t.deepEqual(await whoAnswers(instances.get(c1), 'lights/b'), ['b1']);
});

test('a call between two sites that reach only a hub goes through it', async (t) => {
  const lab = createLab(t);
  const sites = { a: lab.site('a'), b: lab.site('b'), c: lab.site('c') };
  lab.router.nft(`table ip star {
    chain firewall {
      type filter hook forward priority 1
      ip saddr != ${subnetOf(sites.a)} ip daddr != ${subnetOf(sites.a)} drop
    }
  }`);
  const { brokers } = await startBrokers(t, sites, ['b1', 'c1']);
  const [, b1, c1] = brokers;
  const [caller] = await Promise.all([logIn(t, b1, 'kiosk'), logIn(t, c1, 'tickets')]);
  for (const which of ['first', 'second']) {
    const startMs = performance.now();
    t.deepEqual(await whoAnswers(caller, 'tickets'), ['c1']);
    t.log(`the ${which} call took ${msSince(startMs)} ms`);
  }
  t.deepEqual((await b1.status()).relays, { c: ['a'] });
  t.deepEqual((await c1.status()).relays, { b: ['a'] });
});
