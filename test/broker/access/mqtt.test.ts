import test from 'ava';
import { callApi } from '../../../cli/api.ts';
import { askStoppedBroker } from '../../../cli/users/stopped-broker.ts';
import { passFile, readPass } from '../../../wire/http/operator.ts';
import { makeCertificates } from '../../support/certificates.ts';
import { RawClient } from '../../support/mqtt.ts';
import { runBroker, sandbox } from '../../support/running.ts';
import { until } from '../../support/wait.ts';
import { clientOn, pem } from '../listeners/clients.ts';
import { PBKDF2, SHA512 } from './fixtures.ts';

function change({ data }, body) {
  const { token, ...endpoint } = readPass(passFile(data));
  return callApi({ ...endpoint, authorization: `Bearer ${token}` }, body ? 'POST' : 'GET', '/api/access', body);
}

const addUser = (broker, name, hash = PBKDF2) => change(broker, { action: 'add-user', name, hash });
const addRule = (broker, subject, right, filter) =>
  change(broker, { action: 'add-rule', subject, rule: { right, filter } });
const logIn = (t, broker, username, password = 'secret', more = {}) =>
  RawClient.open(t, broker.mqtt, { username, password: username && password, ...more });

async function publish(client, topic) {
  client.send({ cmd: 'publish', topic, payload: '', qos: 1, messageId: 1 });
  return (await client.next()).reasonCode;
}

test('a refused login is told why, in the codes of its version [MQTT-3.1.4-2]', async (t) => {
  const broker = await runBroker(t);
  await addUser(broker, 'alice');
  const old = { protocolVersion: 4, clientId: 'old' };
  t.is((await logIn(t, broker, 'alice')).connack.reasonCode, 0);
  t.is((await logIn(t, broker, 'alice', 'wrong')).connack.reasonCode, 0x86);
  t.is((await logIn(t, broker)).connack.reasonCode, 0x87);
  t.is((await logIn(t, broker, 'alice', 'wrong', old)).connack.returnCode, 4);
  t.is((await logIn(t, broker, undefined, undefined, old)).connack.returnCode, 5);
  for (let guess = 0; guess < 9; guess++) await logIn(t, broker, 'alice', `guess ${guess}`);
  t.is((await logIn(t, broker, 'alice')).connack.reasonCode, 0x9f);
});

test('the first user disconnects anonymous clients, and a new password those of the old one', async (t) => {
  const broker = await runBroker(t);
  const anonymous = await logIn(t, broker);
  await addUser(broker, 'alice');
  t.like(await anonymous.farewell(), { cmd: 'disconnect' });
  const alice = await logIn(t, broker, 'alice');
  await addUser(broker, 'alice', SHA512);
  t.like(await alice.farewell(), { cmd: 'disconnect' });
});

test('rules decide what is published, subscribed to and received, also for clients that are connected', async (t) => {
  const broker = await runBroker(t);
  for (const name of ['alice', 'bob']) await addUser(broker, name);
  await addRule(broker, 'everybody', 'write', 'of/%u/#');
  await addRule(broker, 'user bob', 'read', 'of/alice/#');
  const [alice, bob] = [await logIn(t, broker, 'alice'), await logIn(t, broker, 'bob')];
  t.is(await bob.subscribe('other/#', 1), 0x87);
  t.is(await bob.subscribe('#', 1), 1);
  t.is(await publish(alice, 'of/bob/1'), 0x87);
  await publish(bob, 'of/bob/1');
  await publish(alice, 'of/alice/1');
  t.like(await bob.next(), { topic: 'of/alice/1' });

  await addRule(broker, 'user bob', 'deny', '+/+/1');
  for (const topic of ['of/alice/1', 'of/alice/2']) await publish(alice, topic);
  t.like(await bob.next(), { topic: 'of/alice/2' });
});

test('a user that was added to a stopped broker reaches the others when it starts', async (t) => {
  const data = `${sandbox(t).directory}/stopped`;
  await askStoppedBroker(data, { action: 'add-user', name: 'alice', hash: PBKDF2 });
  const other = await runBroker(t);
  await runBroker(t, { data });
  await until(async () => (await logIn(t, other)).connack.reasonCode === 0x87, 'the user to arrive');
  t.is((await logIn(t, other, 'alice')).connack.reasonCode, 0);
});

test('a certificate logs in over TLS until another broker removes its user, and then only a password does', async (t) => {
  const { ca, cert, key, client } = makeCertificates(sandbox(t).directory);
  const tls = { mqttsPort: 0, wssPort: 0, tlsCert: cert, tlsKey: key, tlsClientCa: ca };
  const [broker, other] = await Promise.all([runBroker(t, tls), runBroker(t)]);
  await addUser(other, 'crane', null);
  await addRule(other, 'everybody', 'write', 'of/%u');
  await addUser(other, 'alice');
  await until(async () => (await change(broker)).users.length === 2, 'the users to arrive');

  const crane = { ...pem({ ca, ...client('crane') }), protocolVersion: 5 };
  const alice = { ...crane, username: 'alice', password: 'secret' };
  const doors = ['mqtts', 'wss'];
  const clients = await Promise.all(doors.map((door) => clientOn(t, broker, door, alice)));
  for (const each of clients) {
    await each.publishAsync('of/crane', '', { qos: 1 });
    await t.throwsAsync(each.publishAsync('of/alice', '', { qos: 1 }), { code: 0x87 });
  }

  await change(other, { action: 'remove-user', name: 'crane' });
  await until(() => clients.every(({ connected }) => !connected), 'the holders to be disconnected');
  for (const door of doors) {
    await t.throwsAsync(clientOn(t, broker, door, crane), { code: 0x87 });
    await t.throwsAsync(clientOn(t, broker, door, { ...alice, password: 'wrong' }), { code: 0x86 });
    await (await clientOn(t, broker, door, alice)).publishAsync('of/alice', '', { qos: 1 });
  }
});
