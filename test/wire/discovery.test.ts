import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import test from 'ava';
import multicastDns from 'multicast-dns';
import { customAlphabet } from 'nanoid';
import { advertise, browse } from '../../wire/discovery/discovery.ts';
import { LOOPBACK } from '../../wire/net/address.ts';
import { until } from '../support/wait.ts';

const GROUP = '224.0.0.251';
const randomLabel = customAlphabet('abcdefghijklmnopqrstuvwxyz', 12);

/** Each test has a service type of its own, so it sees nothing of other programs on loopback. */
function scene(t) {
  const type = `_${randomLabel()}._tcp`;
  const fail = (error) => t.fail(error.message);
  const closing = (handle) => {
    t.teardown(() => handle.close());
    return handle;
  };
  return {
    domain: `${type}.local`,
    advertise: (service) => closing(advertise(type, service, fail)),
    browse() {
      const found = [];
      closing(browse(type, LOOPBACK, (service) => found.push(service), fail));
      return found;
    },
  };
}

/** Another mDNS program on loopback. */
async function peer(t, domain) {
  const socket = createSocket({ type: 'udp4', reuseAddr: true });
  const mdns = multicastDns({ socket, interface: LOOPBACK, bind: '0.0.0.0' });
  t.teardown(() => mdns.destroy());
  const queries = [];
  const responses = [];
  mdns.on('query', (query) => query.questions[0]?.name === domain && queries.push(query));
  mdns.on('response', (response) => response.answers[0]?.name.endsWith(domain) && responses.push(response));
  await once(mdns, 'ready');
  return { socket, mdns, queries, responses };
}

function foreignRecords(domain, { name, ttl = 120, host = LOOPBACK }) {
  const instance = `${name}.${domain}`;
  return [
    { type: 'PTR', name: domain, ttl, data: instance },
    { type: 'SRV', name: instance, ttl, data: { target: 'Other.local', port: 9 } },
    { type: 'TXT', name: instance, ttl, data: ['a=1=2', 'a=3', 'flag', ''] },
    { type: 'A', name: 'other.local', ttl, data: host },
  ];
}

const service = { name: 'a1', host: LOOPBACK, port: 1234, txt: { cluster: 'a', note: 'x=é' } };

test('a service announces itself twice, then is found by every browser that asks', async (t) => {
  const { domain, advertise, browse } = scene(t);
  const { responses } = await peer(t, domain);
  advertise(service);
  await until(() => responses.length === 2, 'both announcements');
  t.deepEqual(
    responses[0].answers.map((record) => record.type),
    ['PTR', 'SRV', 'TXT', 'A'],
  );

  const browsers = [browse(), browse(), browse()];
  await until(() => browsers.every((found) => found.length > 0), 'an answer at each browser');
  for (const found of browsers) t.deepEqual(found[0], service);
});

test('dotted, long and equal names stay apart and arrive intact', async (t) => {
  const { domain, advertise, browse } = scene(t);
  const { responses } = await peer(t, domain);
  const services = [
    { ...service, name: 'a1.plant.example.', port: 1 },
    { ...service, name: 'n'.repeat(63), port: 2 },
    { ...service, name: 'n'.repeat(63), port: 3 },
    { ...service, name: 'n'.repeat(63), port: 3, host: '127.0.0.2' },
    { ...service, name: 'é'.repeat(31), port: 4 },
  ];
  const found = browse();
  services.forEach(advertise);
  const lookUp = ({ host, port }) => found.find((other) => other.host === host && other.port === port);
  await until(() => services.every(lookUp), 'every service');
  t.deepEqual(services.map(lookUp), services);
  const instances = () => new Set(responses.map((response) => response.answers[0].data));
  await until(() => instances().size === services.length, 'an instance name for each service');
});

test('a service that closes says goodbye', async (t) => {
  const { domain, advertise } = scene(t);
  const { responses } = await peer(t, domain);
  const advertised = advertise(service);
  await until(() => responses.length > 0, 'the announcement');
  advertised.close();
  await until(() => responses.at(-1).answers.every((record) => record.ttl === 0), 'the goodbye');
  t.is(responses.at(-1).answers[0].data, responses[0].answers[0].data);
});

test('a plain DNS query for one record is answered to its sender', async (t) => {
  const { domain, advertise } = scene(t);
  const { responses } = await peer(t, domain);
  advertise(service);
  await until(() => responses.length > 0, 'the announcement');

  const socket = createSocket('udp4').bind(0, LOOPBACK);
  await once(socket, 'listening');
  socket.setMulticastInterface(LOOPBACK);
  const resolver = multicastDns({ socket, bind: false, multicast: false });
  t.teardown(() => resolver.destroy());
  resolver.query({ id: 77, questions: [{ name: responses[0].answers[0].data.toUpperCase(), type: 'SRV' }] });
  const [reply] = await once(resolver, 'response');
  t.like(reply, { id: 77, answers: [{ type: 'SRV', ttl: 10, data: { port: service.port } }] });
});

test('a browser keeps asking', async (t) => {
  const { domain, browse } = scene(t);
  const { queries } = await peer(t, domain);
  browse();
  await until(() => queries.length >= 3, 'three queries');
  t.like(queries[2].questions, [{ name: domain, type: 'PTR' }]);
});

test('a browser hears announcements, but not goodbyes, junk, parts or addresses of other networks', async (t) => {
  const { domain, browse } = scene(t);
  const { socket, mdns, queries } = await peer(t, domain);
  const found = browse();
  await until(() => queries.length > 0, 'the browser');

  socket.send(Buffer.from('0000840000000009000000', 'hex'), 5353, GROUP);
  socket.send(Buffer.from('000084000000000100000000c00c', 'hex'), 5353, GROUP);
  mdns.respond(foreignRecords(domain, { name: 'leaving', ttl: 0 }));
  mdns.respond(foreignRecords(domain, { name: 'partial' }).slice(0, 2));
  mdns.respond(foreignRecords(domain, { name: 'elsewhere', host: '192.0.2.1' }));
  mdns.respond(foreignRecords(`_other${domain}`, { name: 'unrelated' }));
  mdns.respond(foreignRecords(domain, { name: 'Hall 2' }));
  await until(() => found.length > 0, 'the announcement');
  t.deepEqual(found, [{ name: 'Hall 2', host: LOOPBACK, port: 9, txt: { a: '1=2', flag: '' } }]);
});

test('an address that this host lacks is reported', async (t) => {
  const errors = [];
  const browser = browse('_absent._tcp', '203.0.113.9', t.fail, (error) => errors.push(error));
  t.teardown(() => browser.close());
  await until(() => errors.length > 0, 'the error');
  t.regex(errors[0].message, /mDNS does not work on 203\.0\.113\.9 \(no running interface/);
});

test('a TXT entry that DNS cannot carry is refused', (t) => {
  const oversized = { ...service, txt: { note: 'x'.repeat(251) } };
  t.throws(() => advertise('_oversized._tcp', oversized, t.fail), { message: /shorten it to 255 bytes/ });
});
