import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { passFile, readPass } from '../../wire/http/operator.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { createNetwork, run, toFlags } from '../support/processes.ts';
import { runBroker } from '../support/running.ts';
import { envelope, post, soapServer, subscribeBody } from '../support/soap.ts';
import { until } from '../support/wait.ts';

/** Every made-up secret has this in it. */
const MARK = 'hush4711';

function messagesOf(t, log) {
  return log
    .trimEnd()
    .split('\n')
    .map((line) => {
      const entry = JSON.parse(line);
      t.deepEqual(Object.keys(entry), ['level', 'time', 'msg']);
      return entry.msg;
    });
}

test.serial('a log at the level debug is all JSON, and has no key, password or token', async (t) => {
  const network = await createNetwork(t);
  const remote = await runBroker(t, { wsPort: 0 });
  const consumer = await soapServer(t, () => 500);
  const config = join(network.directory, 'broker.toml');
  const bridge = (name, url) =>
    `[[bridges]]\nname = "${name}"\nurl = "${url}"\nusername = "site"\npassword = "${MARK}-bridge"\nout = "#"\n`;
  const bridges =
    bridge('up', `ws://127.0.0.1:${remote.ws.port}/mqtt?token=${MARK}`) +
    bridge('down', `ws://127.0.0.1:${remote.http.port}/mqtt?token=${MARK}`);
  writeFileSync(config, bridges);
  const manager = await network.manager({ logLevel: 'debug' });
  const broker = await network.broker('a1', { logLevel: 'debug', manager: manager.address, config });
  const login = `alice:${MARK}-right`;
  t.like(await run(t, ['user', 'add', 'alice', '--admin', '-p', broker.httpPort], { input: `${MARK}-right\n` }), {
    code: 0,
  });

  const base = `http://127.0.0.1:${broker.httpPort}`;
  const address = `${consumer.url.replace('//', `//sink:${MARK}@`)}?token=${MARK}`;
  const subscribe = (as) =>
    post(`${base}/wsn/NotificationBroker`, envelope(subscribeBody(address, 'plant')), { login: as });
  const publish = (password) => run(t, ['pub', '-p', broker.mqttPort, '-u', 'alice', '-P', password, 'plant', 'on']);
  t.is((await subscribe(login)).status, 200);
  t.is((await publish(`${MARK}-right`)).code, 0);
  t.is((await publish(`${MARK}-wrong`)).code, 1);
  t.is((await subscribe(`alice:${MARK}-wrong`)).status, 401);
  t.is((await fetch(`${base}/api/status`, { headers: { authorization: `Bearer ${MARK}` } })).status, 401);
  for (const said of [/refused a login/, /tries again/, /bridge up is connected/, /bridge down: /])
    await broker.waitFor(said);

  writeFileSync(config, bridge('up', `mqtt://site:${MARK}@127.0.0.1`));
  await broker.waitFor(/keeping the settings/);
  const keys = [readFileSync(network.keyFile, 'utf8'), NetworkKey.generate()];
  writeFileSync(network.keyFile, `${keys[0]}\n${keys[1].slice(1)}`);
  await until(
    () => [broker, manager].every(({ stdout }) => stdout.includes('keeping the keys')),
    'the keys to be read',
  );

  const servers = Object.entries({ broker, manager });
  const tokens = servers.map(([program, { settings }]) => readPass(passFile(settings.data, program)).token);
  for (const [, server] of servers) {
    await run(t, ['stop', '--port', server.httpPort]);
    const { stdout, stderr } = await server.ended();
    t.is(stderr, '');
    t.true(messagesOf(t, stdout).length > 3);
    const logins = [login, `sink:${MARK}`].map(btoa);
    for (const secret of [MARK, ...logins, ...tokens, ...keys.map((key) => key.slice(1, 17))])
      t.false(stdout.includes(secret), secret);
  }
});

test.serial('why a broker or manager cannot start is in its log too, as JSON and without a secret', async (t) => {
  const network = await createNetwork(t);
  const SKERRY_BRIDGES = `[{ name = "up", url = "mqtt://site:${MARK}@127.0.0.1", out = "#" }]`;
  const keyFile = join(network.directory, 'wrong.key');
  writeFileSync(keyFile, MARK);
  for (const { code, stdout, stderr } of await Promise.all([
    run(t, ['broker', ...toFlags(network.settings('broker', { cluster: 'a' }))], { env: { SKERRY_BRIDGES } }),
    run(t, ['manager', ...toFlags(network.settings('manager', { keyFile }))]),
  ])) {
    t.is(code, 1);
    t.is(`error: ${messagesOf(t, stdout)}\n`, stderr);
    t.false(stderr.includes(MARK));
  }
});
