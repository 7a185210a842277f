import test from 'ava';
import { until } from '../support/wait.ts';
import { mosquitto, mosquittoPub, mosquittoSub, startTwoClusters } from './real-clients.ts';

const VERSIONS = ['31', '311', '5'];

async function everyVersionAndQos(t, { a1, b2 }) {
  const subscribers = await Promise.all(
    VERSIONS.map((version) => mosquittoSub(t, b2, '%q %t %p', '-V', version, '-q', 2, '-t', 'plain/#')),
  );
  const expected = [];
  for (const version of VERSIONS) {
    for (const qos of [0, 1, 2]) {
      await mosquittoPub(t, a1, '-V', version, '-q', qos, '-t', `plain/${version}`, '-m', 'på gång');
      expected.push(`${qos} plain/${version} på gång`);
    }
  }
  for (const subscriber of subscribers) t.deepEqual((await subscriber.take(9)).sort(), expected.sort());
}

async function retained(t, { a1, b1, b2 }) {
  await mosquittoPub(t, a1, '-q', 1, '-r', '-t', 'kept/mode', '-m', 'manual');
  await mosquittoPub(t, a1, '-q', 1, '-r', '-t', 'kept/mode', '-m', 'automatic');
  const subscribers = await Promise.all(
    VERSIONS.map((version) => mosquittoSub(t, b2, '%r %t=%p', '-V', version, '-q', 1, '-t', 'kept/#')),
  );
  for (const subscriber of subscribers) t.deepEqual(await subscriber.take(1), ['1 kept/mode=automatic']);

  const atOrigin = await mosquittoSub(t, a1, '%r %t=%p', '-q', 1, '-t', 'kept/#');
  await mosquittoPub(t, b1, '-q', 1, '-r', '-t', 'kept/mode', '-n');
  t.deepEqual(await atOrigin.take(2), ['1 kept/mode=automatic', '0 kept/mode=']);
  const late = await mosquittoSub(t, a1, '%t', '-q', 1, '-t', 'kept/#');
  await mosquittoPub(t, b1, '-q', 1, '-t', 'kept/end', '-n');
  t.deepEqual(await late.take(1), ['kept/end']);
}

async function wills(t, { a1, b2 }) {
  const heir = await mosquittoSub(t, b2, '%q %t %p', '-q', 1, '-t', 'will/#');
  const testator = (name, version) =>
    mosquittoSub(
      t,
      a1,
      '%p',
      '-V',
      version,
      '-t',
      'x',
      '--will-topic',
      `will/${name}`,
      '--will-payload',
      'gone',
      '--will-qos',
      1,
    );
  await mosquittoPub(t, a1, '-t', 'x', '-n', '--will-topic', 'will/polite', '--will-payload', 'gone', '--will-qos', 1);
  for (const version of VERSIONS) await (await testator(version, version)).kill();
  t.deepEqual(
    await heir.take(3),
    VERSIONS.map((version) => `1 will/${version} gone`),
  );
}

async function persistentSession(t, { a1, b1, b2 }) {
  const session = ['-c', '-i', 'historian', '-q', 1, '-t', 'log/#'];
  t.is((await mosquitto(t, 'sub', b1, ...session, '-E').ended()).code, 0);
  await mosquittoPub(t, a1, '-q', 1, '-t', 'log/1', '-m', 'while away');
  t.like(await mosquitto(t, 'sub', b2, ...session, '-C', 1).ended(), { code: 0, stdout: 'while away\n' });
}

async function requestAndResponse(t, { a1, b2 }) {
  const service = await mosquittoSub(t, b2, '%R|%D|%P|%p', '-V', 5, '-q', 1, '-t', 'pump/ask');
  const properties = ['-D', 'publish', 'correlation-data', 'no7', '-D', 'publish', 'user-property', 'unit', 'bar'];
  const asking = mosquitto(
    t,
    'rr',
    a1,
    '-q',
    1,
    '-t',
    'pump/ask',
    '-e',
    'panel/1',
    '-m',
    'pressure?',
    '-F',
    '%D %p',
    ...properties,
  );
  t.deepEqual(await service.take(1), ['panel/1|no7|unit:bar|pressure?']);
  await mosquittoPub(t, b2, '-V', 5, '-q', 1, '-t', 'panel/1', '-m', '4.2', ...properties);
  t.like(await asking.ended(), { code: 0, stdout: 'no7 4.2\n' });
}

async function sharedSubscription(t, { a1, b1, b2 }) {
  const join = (broker, version) => mosquittoSub(t, broker, '%p', '-V', version, '-q', 1, '-t', '$share/crew/jobs/#');
  const members = [await join(b1, 5), await join(b2, 311)];
  const jobs = Array.from({ length: 20 }, (_, index) => `job ${index + 10}`);
  const publisher = mosquitto(t, 'pub', a1, '-q', 1, '-t', 'jobs/lift', '-l');
  publisher.stdin.end(`${jobs.join('\n')}\n`);
  const taken = () => members.flatMap((member) => member.messages());
  await until(() => taken().length >= jobs.length, 'all jobs');
  t.deepEqual(taken().sort(), jobs);

  const local = await join(a1, 31);
  await mosquittoPub(t, a1, '-q', 1, '-t', 'jobs/lift', '-m', 'nearby');
  t.deepEqual(await local.take(1), ['nearby']);
  t.is(taken().length, jobs.length);
}

async function systemTopics(t, { b2 }) {
  const watcher = await mosquittoSub(
    t,
    b2,
    '%t %p',
    '-t',
    '$SYS/broker/version',
    '-t',
    '$SYS/broker/clients/connected',
  );
  const values = (await watcher.take(2)).join('\n');
  t.regex(values, /^\$SYS\/broker\/clients\/connected \d+$/m);
  t.regex(values, /^\$SYS\/broker\/version skerry version /m);
}

test("Mosquitto's clients use every feature across two clusters", async (t) => {
  const network = await startTwoClusters(t);
  const parts = [
    everyVersionAndQos,
    retained,
    wills,
    persistentSession,
    requestAndResponse,
    sharedSubscription,
    systemTopics,
  ];
  for (const part of parts) await part(t, network);
});

test("Mosquitto's clients log in by password and by certificate, and keep to the rules", async (t) => {
  const { a1, b2, certificates, skerry, addUser } = await startTwoClusters(t, ({ ca }) => ({ tlsClientCa: ca }));
  await skerry('rule', 'add', 'write', 'cranes/%u', '--everybody', '-p', a1.httpPort);
  await skerry('rule', 'add', 'read', 'cranes/#', '--user', 'ann', '-p', a1.httpPort);
  await addUser('crane');
  await addUser('ann', 'hush');
  const crane = certificates.client('crane');
  const asCrane = ['-p', a1.mqttsPort, '--cafile', certificates.ca, '--cert', crane.cert, '--key', crane.key, '-q', 1];

  const ann = await mosquittoSub(t, b2, '%t %p', '-u', 'ann', '-P', 'hush', '-q', 1, '-t', 'cranes/#');
  const forged = await mosquitto(t, 'pub', a1, ...asCrane, '-V', 5, '-t', 'cranes/other', '-m', 'forged').ended();
  t.regex(forged.stderr, /Not authorized/);
  for (const version of VERSIONS)
    await mosquittoPub(t, a1, ...asCrane, '-V', version, '-t', 'cranes/crane', '-m', version);
  t.deepEqual(
    await ann.take(3),
    VERSIONS.map((version) => `cranes/crane ${version}`),
  );

  const refusal = async (...args) => (await mosquitto(t, 'pub', b2, '-t', 'cranes/ann', '-n', ...args).ended()).stderr;
  t.regex(await refusal('-V', 311), /not authori[sz]ed/i);
  t.regex(await refusal('-V', 31, '-u', 'ann', '-P', 'wrong'), /bad user name or password/i);
  t.regex(await refusal('-V', 5, '-u', 'ann', '-P', 'wrong'), /bad user name or password/i);
});
