import { once } from 'node:events';
import { get } from 'node:http';
import test from 'ava';
import WebSocket from 'ws';
import { assertRefused } from '../cli/refusal.ts';
import { makeCertificates } from '../support/certificates.ts';
import { createNetwork, run, toFlags } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';

const EXPOSED = { mqttAddress: '0.0.0.0' };

test('beyond loopback a broker starts only with users, its own or those of the network', async (t) => {
  const lab = createLab(t);
  const site = lab.site('a');
  const [first, second, remote] = [site.host(), site.host(), lab.site('b').host()];
  const network = await createNetwork(t);
  const settings = network.settings('broker', { cluster: 'a', ...EXPOSED }, first);
  const refused = await run(t, ['broker', ...toFlags(settings)], { host: first });
  t.is(refused.code, 1);
  t.regex(refused.stderr, /--mqtt-address 0\.0\.0\.0 .*skerry user add.*--allow-anonymous/);

  const { data } = settings;
  t.is((await run(t, ['user', 'add', 'alice', '--data', data], { host: first, input: 'a long password\n' })).code, 0);
  const { address: manager } = await network.manager({ host: first });
  await network.broker('a1', { host: first, data, ...EXPOSED });
  await network.broker('a2', { host: second, ...EXPOSED });
  await network.broker('b1', { host: remote, manager, ...EXPOSED });
  assertRefused(t, await run(t, ['pub', '-h', remote.address, 't', 'anonymous'], { host: second }), /./);
});

test("an anonymous listener on the LAN refuses a stranger's page, and --tls-only keeps plain ports off it", async (t) => {
  const site = createLab(t).site('a');
  const [open, closed, visitor] = [site.host(), site.host(), site.host()];
  const network = await createNetwork(t);
  const { cert, key } = makeCertificates(network.directory);
  const settings = { ...EXPOSED, allowAnonymous: true, wsPort: 9001 };
  await Promise.all([
    network.broker('a1', { host: open, ...settings }),
    network.broker('a2', { host: closed, ...settings, tlsCert: cert, tlsKey: key, tlsOnly: true }),
  ]);

  async function upgrade(name, origin) {
    const socket = await visitor.dial(9001, open.address);
    t.teardown(() => socket.destroy());
    await once(new WebSocket(`ws://${name}:9001`, 'mqtt', { origin, createConnection: () => socket }), 'open');
  }
  await upgrade(open.address, `http://${open.address}:9001`);
  await t.throwsAsync(upgrade(open.address, 'https://pages.example'), { message: /403/ });
  await t.throwsAsync(upgrade('pages.example', 'http://pages.example:9001'), { message: /403/ });

  (await visitor.dial(8883, closed.address)).destroy();
  for (const port of [1883, 9001]) await t.throwsAsync(visitor.dial(port, closed.address), { message: 'ECONNREFUSED' });
});

test('beyond loopback the dashboard of a broker and of the manager needs an administrator, whoever else is let in', async (t) => {
  const site = createLab(t).site('a');
  const [host, visitor] = [site.host(), site.host()];
  const network = await createNetwork(t);
  const manager = await network.manager({ host, httpAddress: '0.0.0.0' });
  async function codeOf(port, path, login = undefined) {
    const socket = await visitor.dial(port, host.address);
    const request = get({
      host: host.address,
      port,
      path,
      auth: login && `${login}:a long password`,
      createConnection: () => socket,
    });
    const [{ statusCode }] = await once(request, 'response');
    socket.destroy();
    return statusCode;
  }
  t.deepEqual([await codeOf(manager.httpPort, '/'), await codeOf(manager.httpPort, '/api/status', 'root')], [401, 503]);

  const broker = await network.broker('a1', { host, httpAddress: '0.0.0.0', allowAnonymous: true });
  await until(async () => (await manager.status()).root === 'a', 'the cluster to register');
  const pages = [broker, manager].flatMap(({ httpPort }) =>
    ['/', '/api/network', '/api/clients'].map((path) => [httpPort, path]),
  );
  pages.push(
    [broker.httpPort, '/api/watch?filter=x'],
    [manager.httpPort, '/api/status'],
    [manager.httpPort, '/metrics'],
  );
  async function assertAll(code, login = undefined) {
    for (const page of pages) t.is(await codeOf(...page, login), code, page.join(' '));
  }
  await assertAll(401);
  for (const args of [['root', '--admin'], ['alice']]) {
    t.is(
      (await run(t, ['user', 'add', ...args, '--port', broker.httpPort], { host, input: 'a long password\n' })).code,
      0,
    );
  }
  await assertAll(401);
  await assertAll(403, 'alice');
  await assertAll(200, 'root');
});
