import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import test from 'ava';
import { makeCertificates } from '../support/certificates.ts';
import { createNetwork, run, skerry, toFlags, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { dualStackHost, ipv6Host, ownNames, routeIpv6 } from './addressing.ts';
import { createLab } from './lab.ts';
import { connectClient, subscribe } from './traffic.ts';

/** The broker as a client on `host` has it, for `connectClient`. */
function from(host, broker, address) {
  return { ...broker, host: { dial: (port) => host.dial(port, address) } };
}

async function fetchFrom(host, address, path, headers = {}) {
  const socket = await host.dial(7780, address);
  const [response] = await once(get({ path, headers, createConnection: () => socket }), 'response');
  return { code: response.statusCode, body: await text(response) };
}

test('sites with only IPv6 form a network by themselves, and carry the messages of IPv6 clients', async (t) => {
  const lab = createLab(t);
  const [a, b] = ['a', 'b'].map((name) => routeIpv6(lab, lab.site(name)));
  const network = await createNetwork(t);
  const [one, two, panel] = [ipv6Host(a), ipv6Host(a), ipv6Host(a)];
  for (const host of [one, two]) host.ip('link set lan0 mtu 1400');
  const open = { mqttAddress: '::', allowAnonymous: true };
  const manager = await network.manager({ host: ipv6Host(a) });
  const [a1, b1] = await Promise.all([
    network.broker('a1', { host: one, ...open }),
    network.broker('b1', { host: ipv6Host(b), manager: manager.address }),
  ]);
  const a2 = await network.broker('a2', { host: two, ...open });
  await untilFormed([a1, a2, b1]);
  t.like(await a1.status(), { address: `[${one.address6}]:7701`, manager: `[${manager.host.address6}]:7700` });
  t.deepEqual((await a2.status()).problems, []);

  const remote = from(panel, a2, two.address6);
  const subscribers = [await subscribe(t, remote, 'from/b1'), await subscribe(t, from(b1.host, b1), 'from/a2')];
  const numbered = Array.from({ length: 200 }, (_, number) => String(number).padEnd(5000));
  for (const broker of [b1, remote]) {
    const publisher = await connectClient(t, broker);
    await Promise.all(numbered.map((payload) => publisher.publishAsync(`from/${broker.name}`, payload, { qos: 1 })));
  }
  await until(() => subscribers.every(({ received }) => received.length >= numbered.length), 'all messages');
  for (const { received } of subscribers)
    t.deepEqual(
      received.map(({ payload }) => String(payload)),
      numbered,
    );
  for (const host of [one, two]) t.regex(host.exec(['cat', '/proc/net/snmp6']), /Ip6FragCreates\s+0\n/);

  const follower = await connectClient(t, remote, { properties: { userProperties: { 'skerry-members': 'true' } } });
  const { payload } = await until(() => follower.received[0], 'the members');
  t.deepEqual(JSON.parse(payload), [`mqtt://[${one.address6}]:1883`, `mqtt://[${two.address6}]:1883`]);
  await skerry(t, ['sub', 'any'], { host: panel }).waitFor(/^subscribed to any at \[fd77:1::1[12]\]:1883$/m);
  for (const broker of [a1, a2, b1]) t.notRegex(broker.output, /multicast does not|mDNS/);
});

test('a manager on :: and an advertised IPv6 address join a site on IPv4 to one that has only IPv6', async (t) => {
  const lab = createLab(t);
  const [a, b] = ['a', 'b'].map((name) => routeIpv6(lab, lab.site(name)));
  const network = await createNetwork(t);
  const manager = await network.manager({ host: dualStackHost(a), address: '::' });
  const [both, only6] = [dualStackHost(a), ipv6Host(b)];
  only6.nft('table inet wall { chain in { type filter hook input priority 0; tcp dport 7701 drop; }; }');
  const [a1, b1] = await Promise.all([
    network.broker('a1', { host: both, advertise: [`${both.address}:7701`, `[${both.address6}]:17701`] }),
    network.broker('b1', { host: only6, manager: `[${manager.host.address6}]:7700` }),
  ]);
  await untilFormed([a1, b1]);
  t.like(await a1.status(), { address: `${a1.host.address}:7701`, manager: `${manager.host.address}:7700` });
});

test('listeners on :: take both families, and guard them alike', async (t) => {
  const lab = createLab(t);
  const site = routeIpv6(lab, lab.site('a'));
  const [host, neighbour] = [dualStackHost(site), dualStackHost(site)];
  const network = await createNetwork(t);
  const settings = network.settings('broker', { cluster: 'a', mqttAddress: '::', httpAddress: '[0::0]' }, host);
  const refused = await run(t, ['broker', ...toFlags(settings)], { host });
  t.regex(refused.stderr, /--mqtt-address :: is beyond loopback, but this broker has no users/);
  await run(t, ['user', 'add', 'ann', '--password', 'right', '--data', settings.data], { host });
  const broker = await network.broker('a1', { ...settings, host });

  for (const address of [host.address, host.address6]) {
    await t.throwsAsync(connectClient(t, from(neighbour, broker, address)), { message: /Not authorized/ });
    await connectClient(t, from(neighbour, broker, address), { username: 'ann', password: 'right' });
    const { code, body } = await fetchFrom(neighbour, address, '/api/status');
    t.is(code, 401);
    t.notRegex(body, /tokenFile/);
  }
  for (const address of ['127.0.0.1', '::1']) {
    t.is((await fetchFrom(host, address, '/healthz', { host: 'rebound.example' })).code, 403);
    t.is((await fetchFrom(host, address, '/healthz', { host: '[::1]:7780' })).code, 200);
    t.regex((await run(t, ['user', 'list', '--host', address], { host })).stdout, /ann/);
  }
  const wsdl = (address, name) => fetchFrom(neighbour, address, '/wsn/NotificationBroker?wsdl', { host: name });
  t.true((await wsdl(host.address, 'no name')).body.includes(`"http://${host.address}:7780/wsn/`));
  t.true((await wsdl(host.address6, 'no name')).body.includes(`"http://[${host.address6}]:7780/wsn/`));

  await t.throwsAsync(connectClient(t, from(neighbour, broker, host.address), { username: 'ann', password: 'no' }));
  await broker.waitFor(new RegExp(` ${neighbour.address}`));
  t.notRegex(broker.output, /::ffff:/);
});

test('with --tls-only, only TLS is within reach over either family', async (t) => {
  const lab = createLab(t);
  const site = routeIpv6(lab, lab.site('a'));
  const [host, neighbour] = [dualStackHost(site), dualStackHost(site)];
  const network = await createNetwork(t);
  const { cert, key } = makeCertificates(network.directory);
  const tls = { tlsOnly: true, tlsCert: cert, tlsKey: key, wsPort: 9001, wssPort: 9002, allowAnonymous: true };
  for (const [mqttAddress, addresses] of [
    ['::', [host.address, host.address6]],
    [host.address6, [host.address6]],
  ]) {
    const broker = await network.broker('a1', { host, mqttAddress, ...tls });
    for (const address of addresses) {
      for (const port of [1883, 9001]) await t.throwsAsync(neighbour.dial(port, address), { message: /ECONNREFUSED/ });
      for (const port of [8883, 9002]) (await neighbour.dial(port, address)).destroy();
    }
    t.is((await run(t, ['pub', '--host', 'localhost', 'a', 'b'], { host })).code, 0);
    await broker.kill();
  }
});

test('a broker on ::1 needs no users, and is reached under every name for it', async (t) => {
  const host = createLab(t).site('a').host();
  ownNames(t, host, '127.0.0.1 localhost');
  const network = await createNetwork(t);
  const broker = await network.broker('a1', { host, mqttAddress: '::1', httpAddress: '::1', wsPort: 9001 });
  t.regex(broker.output, /MQTT on \[::1\]:1883/);
  const commands = [
    ...['::1', '[::1]', 'localhost'].map((name) => ['status', '--host', name]),
    ...['::1', 'localhost', 'ws://[::1]:9001', 'ws://localhost:9001'].map((name) => ['pub', '--host', name, 'a', 'b']),
    ['pub', 'a', 'b'],
  ];
  const results = await Promise.all(commands.map((command) => run(t, command, { host })));
  for (const [index, { code, stderr }] of results.entries()) t.is(code, 0, `${commands[index].join(' ')}: ${stderr}`);
});
