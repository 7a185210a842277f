import test from 'ava';
import { printableLines } from '../../cli/output/printable.ts';
import { formatServices } from '../../cli/output/services.ts';
import { mqttClient } from '../support/mqtt.ts';
import { run } from '../support/processes.ts';
import { runBroker } from '../support/running.ts';
import { assertRefused } from './refusal.ts';

const instance = (cluster, name, onlineS) => ({ cluster, instance: name, broker: 'b', onlineMs: onlineS * 1000 });

test('the table has a row for each instance, and one for each place where a listed service is missing', (t) => {
  const interlock = [
    { cluster: 'north', exclusive: true, offline: false },
    { cluster: 'south', exclusive: false, offline: true },
    { cluster: 'south', exclusive: true, offline: true },
  ];
  const spans = [59, 120, 11_100, 260_000];
  const table = formatServices([
    { name: 'interlock', instances: [instance('north', 'i', 0)], listings: interlock },
    { name: 'signs', instances: [], listings: [{ exclusive: false, offline: true }] },
    { name: 'tickets', instances: spans.map((onlineS, at) => instance('east', `t${at}`, onlineS)), listings: [] },
  ]);
  t.deepEqual(table.split('\n'), [
    'SERVICE    CLUSTER  INSTANCE  BROKER  ONLINE   LISTED',
    'interlock  north    i         b       0 s      exclusive',
    'interlock  south    -         -       offline  exclusive',
    'signs      -        -         -       offline  yes',
    'tickets    east     t0        b       59 s',
    'tickets    east     t1        b       2 min',
    'tickets    east     t2        b       3 h',
    'tickets    east     t3        b       3 days',
  ]);
});

test('no client id steers the terminal or breaks a row, in the table or in JSON', (t) => {
  const services = [{ name: 's', instances: [instance('a', 'å\x1b[2J\n\x9b\u202e', 1)], listings: [] }];
  t.deepEqual(formatServices(services).split('\n'), [
    'SERVICE  CLUSTER  INSTANCE                      BROKER  ONLINE',
    's        a        å\\u001b[2J\\u000a\\u009b\\u202e  b       1 s',
  ]);
  const json = printableLines(JSON.stringify(services, null, 2));
  t.notRegex(json, /[^\n -~å]/);
  t.deepEqual(JSON.parse(json), services);
});

test('services shows who is online and who is missing, and pub fails for the one that is missing', async (t) => {
  const { mqtt, http } = await runBroker(t, { name: 'a1', services: [{ name: 'tickets' }, { name: 'signs' }] });
  await (await mqttClient(t, mqtt, { clientId: 't1' })).subscribeAsync('$service/tickets');
  const [listed, published] = await Promise.all([
    run(t, ['services', '-p', http.port]),
    run(t, ['pub', '-p', mqtt.port, '$service/signs', 'on']),
  ]);
  t.regex(listed.stdout, /^SERVICE .*\nsigns +- +- +- +offline +yes\ntickets +test +t1 +a1 +\d+ s +yes\n$/);
  assertRefused(t, published, /nobody is online at \$service\/signs: start an instance/);
});
