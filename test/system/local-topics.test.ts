import test from 'ava';
import { item, texts } from '../broker/wsn/fixtures.ts';
import { runBroker, runManager } from '../support/running.ts';
import { SoapClient, topic } from '../support/soap.ts';
import { until } from '../support/wait.ts';

test('a Notify on a local topic is delivered and current at its own site alone', async (t) => {
  const { address: manager } = await runManager(t);
  const brokers = await Promise.all([
    runBroker(t, { cluster: 'a', manager, local: ['plc/#'] }),
    runBroker(t, { cluster: 'b', manager }),
  ]);
  await until(() => brokers.every((broker) => broker.status().clusters.length === 2), 'the network');
  const [a, b] = brokers.map((broker) => new SoapClient(broker));
  const [near, far] = await Promise.all([a, b].map((site) => site.pullPoint('plc/state|open')));
  await a.notify('plc/state', item(1));
  await a.notify('open', item(2));
  t.deepEqual(texts(await a.pull(near, 2)), [item(1), item(2)]);
  t.deepEqual(texts(await b.pull(far, 1)), [item(2)]);

  const current = async (site, name) =>
    (await site.send(`<wsnt:GetCurrentMessage>${topic('wsnt:Topic', name)}</wsnt:GetCurrentMessage>`)).find('i')?.text;
  t.is(await until(() => current(b, 'open'), 'the current message'), '2');
  t.deepEqual([await current(a, 'plc/state'), await current(b, 'plc/state')], ['1', undefined]);
});
