import { once } from 'node:events';
import { createServer } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import test from 'ava';
import { sourceOf } from '../../../broker/access/throttle.ts';
import { parseAddress } from '../../../client-jms-shim/address.ts';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { SecureStreams } from '../../../wire/keys/secure-streams.ts';
import { parseEndpoint } from '../../../wire/net/address.ts';
import { Destinations } from '../../../wire/net/destinations.ts';
import { systemResolve } from '../../../wire/net/look-ups.ts';
import { Resolver } from '../../../wire/net/resolver.ts';
import { until } from '../../support/wait.ts';
import { keyringOf } from '../keys/keyrings.ts';

const never = () => new Promise(() => {});

/** Waits for a look-up, whose own timers do not keep a process alive. */
async function settled(promise) {
  const results = [];
  promise.then((value) => results.push(value));
  return until(() => results[0], 'a look-up');
}

function dial(streams, address) {
  return new Promise((resolve) => {
    streams.dial(address, { connected: (stream) => resolve(stream.destroy() && 'connected'), failed: resolve });
  });
}

const failing = (code) => () => Promise.reject(Object.assign(new Error(), { code }));

test('a name is looked up anew each time', async (t) => {
  let asked = 0;
  const resolver = new Resolver(async () => [`10.0.0.${++asked}`]);
  for (const address of ['10.0.0.1', '10.0.0.2'])
    t.deepEqual(await resolver.resolve('a.test'), { addresses: [address] });
});

test('the addresses of last time are used while the name server is silent or down, but not once it denies the name', async (t) => {
  const answers = [async () => ['10.0.0.1'], never, failing('EAI_AGAIN'), failing('ENOTFOUND')];
  const resolver = new Resolver(() => answers.shift()());
  for (const addresses of [['10.0.0.1'], ['10.0.0.1'], ['10.0.0.1'], []]) {
    t.deepEqual((await settled(resolver.resolve('a.test'))).addresses, addresses);
  }
});

test('the system is asked from another process', async (t) => {
  const together = Promise.all(['127.0.0.1', '127.0.0.1', '127.0.0.2'].map(systemResolve));
  t.deepEqual(await settled(together), [['127.0.0.1'], ['127.0.0.1'], ['127.0.0.2']]);
});

test('a name connects by whichever address answers, and fails only when all have', async (t) => {
  const keys = keyringOf(t, NetworkKey.generate());
  const live = await new SecureStreams(keys, () => {}).listen({ host: '127.0.0.1', port: 0 }, {}, () => {});
  const { port } = live.endpoint;
  let silentOneLeft = false;
  const silent = createServer((socket) =>
    socket
      .resume()
      .on('error', () => {})
      .on('close', () => {
        silentOneLeft = true;
      }),
  );
  await once(silent.listen(port, '127.0.0.2'), 'listening');
  t.teardown(() => [live, silent].map((server) => server.close()));
  const names = {
    some: ['127.0.0.2', '127.0.0.3', '127.0.0.1'],
    none: ['127.0.0.3', '127.0.0.4'],
    blocked: ['0.0.0.0'],
  };
  const streams = new SecureStreams(keys, () => {}, new Resolver(async (name) => names[name]));
  t.is(await dial(streams, `some:${port}`), 'connected');
  await until(() => silentOneLeft, 'the other attempt to be given up');
  t.is(await dial(streams, `none:${port}`), 'ECONNREFUSED');
  t.is(await dial(streams, `blocked:${port}`), 'it is not an address that may be dialled');
});

test('without a key, no name but localhost is looked up or dialled', async (t) => {
  const streams = new SecureStreams(new Keyring(undefined), () => {}, new Resolver(async () => [t.fail()]));
  t.is(await dial(streams, 'a.test:7701'), 'it is not an address that may be dialled');
});

function destinationsOn(own, lookUp) {
  const unusable = [];
  const destinations = new Destinations(own, new Resolver(lookUp), (...report) => unusable.push(report.join(': ')));
  return { unusable, of: (address) => destinations.of(address).map(({ host, port }) => `${host} ${port}`) };
}

test("datagrams for a name go to each address of the socket's family, and follow a change", async (t) => {
  let addresses = ['10.0.0.3', 'fd00::3', '10.0.0.4', '239.1.1.1'];
  let lookUps = 0;
  const { of } = destinationsOn('10.0.0.2', async () => ++lookUps && addresses);
  of('peer.test:7701');
  await nextTurn();
  t.deepEqual(of('peer.test:7701'), ['10.0.0.3 7701', '10.0.0.4 7701']);
  addresses = ['10.0.0.5'];
  await until(() => String(of('peer.test:7701')) === '10.0.0.5 7701', 'the new address');
  t.is(lookUps, 2);
});

test('what datagrams cannot reach is reported once, and from loopback none leaves it', async (t) => {
  const onLan = destinationsOn('fd00::2', failing('ENOTFOUND'));
  const onLoopback = destinationsOn('127.0.0.1', async () => [t.fail()]);
  const addresses = ['', 'a.test:1', '10.0.0.3:1', '[fd00::3]:0', '[:::]:1', '[fd00:0::3]:1', 'localhost:1'];
  for (const { of } of [onLan, onLoopback]) addresses.forEach(of);
  await nextTurn();
  t.deepEqual(addresses.flatMap(onLan.of), ['fd00::3 1', '::1 1']);
  t.deepEqual(addresses.flatMap(onLoopback.of), ['127.0.0.1 1']);
  t.deepEqual(onLan.unusable, [
    '10.0.0.3:1: this broker is on fd00::2, from where it cannot be reached',
    'a.test:1: ENOTFOUND',
  ]);
});

test('an IPv6 address has one spelling, and needs brackets only beside a port', (t) => {
  t.deepEqual(parseEndpoint('[2001:DB8:0::1]:7700'), { host: '2001:db8::1', port: 7700 });
  t.deepEqual(parseEndpoint('[::ffff:10.0.0.1]:1'), { host: '10.0.0.1', port: 1 });
  for (const wrong of ['::1:7700', '[10.0.0.1]:1', '[abc]:1']) t.is(parseEndpoint(wrong), undefined);
  for (const text of ['fd00::1', '[fd00::1]', '[fd00::1]:1883', 'mqtt://[fd00::1]']) {
    t.like(parseAddress(text, 'mqtt'), { host: 'fd00::1', port: 1883 }, text);
  }
});

test('wrong passwords are counted by /64, and by IPv4 address however it is shown', (t) => {
  const sources = [
    ['2001:db8::1', '2001:db8::a:b:c:d', '2001:db8:0:0:ffff::'],
    ['2001:db8:0:1::1', '2001:db8::1:a:b:c:d'],
    ['10.0.0.1', '::ffff:10.0.0.1'],
    ['::ffff:10.0.0.2'],
    ['::1', '127.0.0.9', '::ffff:127.0.0.1'],
    ['fe80::1%eth0', 'fe80::2%eth0'],
  ].map((alike) => [...new Set(alike.map(sourceOf))]);
  t.true(sources.every((one) => one.length === 1));
  t.is(new Set(sources.flat()).size, sources.length);
});
