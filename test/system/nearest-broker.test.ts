import test from 'ava';
import { createNetwork, launch, PACKAGE_ROOT, run } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { createLab } from './lab.ts';
import { subscribe } from './traffic.ts';

const APPLICATION = `
  import { connect } from 'skerry/client';
  const connection = await connect();
  const session = connection.createSession();
  const consumer = await session.createConsumer('plant/greeting');
  await session.createProducer('plant/greeting').send('from the library');
  console.log(connection.broker.host, (await consumer.receive()).text);
  await connection.close();
`;

function runApplication(t, host) {
  return launch(t, [process.execPath, '--input-type=module'], { host, cwd: PACKAGE_ROOT, input: APPLICATION }).ended();
}

test('with no address, skerry/client and pub on a host without a broker find one on the LAN', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  const broker = await network.broker('a1', { host: site.host(), mqttAddress: '0.0.0.0', allowAnonymous: true });
  const { received } = await subscribe(t, broker, 'plant/#');
  const host = site.host();

  t.like(await runApplication(t, host), { code: 0, stdout: `${broker.host.address} from the library\n` });
  t.like(await run(t, ['pub', 'plant/greeting', 'from pub'], { host }), { code: 0, stderr: '' });
  await until(() => received.length >= 2, 'both messages');
  t.deepEqual(
    received.map(({ payload }) => String(payload)),
    ['from the library', 'from pub'],
  );
});

test('a broker whose MQTT port is on loopback is found from its own host only', async (t) => {
  const site = createLab(t).site('a');
  const broker = await (await createNetwork(t)).broker('a1', { host: site.host() });
  t.like(await runApplication(t, broker.host), { code: 0, stdout: '127.0.0.1 from the library\n' });

  const { code, stderr } = await run(t, ['pub', 'plant/greeting', 'hello'], { host: site.host() });
  t.is(code, 1);
  t.regex(stderr, /^error: no broker .*mDNS.*"skerry broker".*\n$/);
});
