import { once } from 'node:events';
import { createServer } from 'node:net';
import test from 'ava';
import { AdvertisedAddresses } from '../../broker/host/advertised.ts';
import { brokerSettings } from '../../broker/settings.ts';
import { Keyring } from '../../wire/keys/keyring.ts';
import { SecureStreams } from '../../wire/keys/secure-streams.ts';
import { Resolver } from '../../wire/net/resolver.ts';
import { runBroker, sandbox } from '../support/running.ts';
import { until } from '../support/wait.ts';

/** Gives true, or why there is no link. */
function canLink(t, address) {
  return new Promise((resolve) => {
    const connected = (stream) => resolve(Boolean(stream.destroy()));
    new SecureStreams(new Keyring(sandbox(t).keyFile), () => {}).dial(address, { connected, failed: resolve });
  });
}

test('a port that is taken at an advertised address is a problem until it is free, and then takes links', async (t) => {
  const squatter = createServer().listen(0, '127.0.0.2');
  await once(squatter, 'listening');
  const { port } = squatter.address();
  const broker = await runBroker(t, { advertise: [`127.0.0.2:${port}`, `127.0.0.3:${port}`] });
  t.deepEqual(broker.status().problems, [
    `cannot take links at the advertised 127.0.0.2:${port}: port ${port} is in use (another broker?): stop it or pass --advertise`,
  ]);
  t.true(await canLink(t, `127.0.0.3:${port}`));

  squatter.close();
  await until(() => broker.status().problems.length === 0, 'the problem to end');
  t.true(await canLink(t, `127.0.0.2:${port}`));
  await broker.stop();
  t.is(await canLink(t, `127.0.0.2:${port}`), 'ECONNREFUSED');
});

test("only the host's own addresses are listened on, each for as long as it is there", async (t) => {
  let own = ['10.0.0.2', '10.8.0.5', '2001:db8::5'];
  const open = [];
  const advertised = new AdvertisedAddresses(
    ['10.8.0.5:7701', 'site.example:7801', '10.0.0.2:7701', '10.0.0.2:443', '192.0.2.9:7701', '10.9.0.5:7701'],
    new Resolver(async () => ['192.0.2.9', '2001:db8:0::5']),
    { info() {}, warn() {} },
    () => own.map((address) => ({ name: 'any', address })),
  );
  const listen = async (endpoint) => {
    const address = `${endpoint.host} ${endpoint.port}`;
    open.push(address);
    return { endpoint, close: () => open.splice(open.indexOf(address), 1) };
  };
  const stop = await advertised.follow({ bound: { host: '10.0.0.2', port: 7701 }, listen });
  await until(() => open.length === 3, 'the name');
  t.deepEqual(open, ['10.8.0.5 7701', '10.0.0.2 443', '2001:db8::5 7801']);

  own = ['10.0.0.2', '10.9.0.5', '2001:db8::5'];
  await until(() => open.includes('10.9.0.5 7701'), 'the new address');
  t.deepEqual(open, ['10.0.0.2 443', '2001:db8::5 7801', '10.9.0.5 7701']);
  stop();
  t.deepEqual(open, []);
});

test('without a key, no address or name beyond loopback is advertised', async (t) => {
  for (const host of ['10.8.0.5', '[2001:db8::5]', 'site.example']) {
    await t.throwsAsync(runBroker(t, { keyFile: undefined, advertise: ['127.0.0.1:7701', `${host}:7701`] }), {
      message: /^--advertise \S+ is beyond loopback, which needs a network key/,
    });
  }
});

test('an address that leads to no one host is refused', (t) => {
  const useless = ['0.0.0.0', '[::]', '[0::0]', '[::ffff:0.0.0.0]', '239.1.1.1', '[ff02::1]', '255.255.255.255'];
  for (const host of [...useless, '[fe80::1]', '0', '10.1', '0x7f.0x1', '300.1.1.1']) {
    t.regex(brokerSettings.safeParse({ advertise: [`${host}:7701`] }).error.issues[0].message, /of one host/, host);
  }
  t.true(brokerSettings.safeParse({ advertise: ['7a.example:1', '[fd00::1]:1', '169.254.1.1:1', 'db1:1'] }).success);
});
