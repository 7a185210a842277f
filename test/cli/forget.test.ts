import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'ava';
import { mqttClient } from '../support/mqtt.ts';
import { createNetwork, run, untilFormed } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

const at = ({ mqttPort }) => ({ host: '127.0.0.1', port: mqttPort });

test('forget frees what is held for a broker of another site, which ends that session if it returns', async (t) => {
  const network = await createNetwork(t);
  await network.manager();
  const [a1, b1] = await Promise.all([network.broker('a1'), network.broker('b1')]);
  const b2 = await network.broker('b2');
  await untilFormed([a1, b1, b2]);
  const persistent = { clientId: 'keeper', clean: false, protocolVersion: 4 };
  await (await mqttClient(t, at(b2), persistent)).subscribeAsync('x', { qos: 1 });
  await b2.kill();
  await (await mqttClient(t, at(a1))).publishAsync('x', 'held', { qos: 1 });
  await until(async () => (await a1.status()).away.length > 0, 'b2 to be missed');
  const port = ['--port', a1.httpPort];
  t.regex((await run(t, ['status', ...port])).stdout, /^away +b\/b2$.*^a -> b +\d+ B +\[-+\] 0% +held for b\/b2/ms);

  const stderr = 'error: b1 is not away with messages held for it: choose from b/b2\n';
  t.like(await run(t, ['forget', 'b1', ...port]), { code: 1, stderr });
  t.like(await run(t, ['forget', 'b2', ...port]), {
    code: 0,
    stdout: 'forgot b/b2: nothing is held for it any more\n',
  });
  await until(async () => !(await a1.status()).backlog.b, 'the log to be freed');

  const returned = await b2.restart();
  await returned.waitFor(/session of client \\"keeper\\" has ended/);
  t.false((await mqttClient(t, at(returned), persistent)).connack.sessionPresent);
});

test("forget at a manager's port says to ask a broker", async (t) => {
  const manager = await (await createNetwork(t)).manager();
  assertRefused(t, await run(t, ['forget', 'b', '-p', manager.httpPort]), /is a manager/, /any broker/);
});

test('forget fails in one line when the broker goes while it waits', async (t) => {
  let asked = false;
  const broker = createServer((request, response) => {
    if (asked) return void response.destroy();
    asked = request.method === 'POST';
    response.end(JSON.stringify(asked ? { forgotten: 'b' } : { clusters: [], members: [], away: ['b'] }));
  }).listen(0, '127.0.0.1');
  t.teardown(() => broker.close());
  await once(broker, 'listening');
  assertRefused(t, await run(t, ['forget', 'b', '-p', broker.address().port]), /no broker answers.*ECONNRESET/);
});
