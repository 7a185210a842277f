// pub and sub between a broker that has stopped answering and a reader that has stopped reading.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import test from 'ava';
import { scriptedBroker } from '../client-jms-shim/scripted-broker.ts';
import { PACKAGE_ROOT, run, skerry } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { assertRefused } from './refusal.ts';

/** More than a pipe holds. */
const LARGE = Buffer.alloc(4 * 2 ** 20, 'x');

const portOf = (broker) => new URL(broker.url).port;

/** A subscriber that has begun to print a large message, of which nothing is read. */
async function stalledSubscriber(t, qos) {
  const broker = await scriptedBroker(t);
  const args = [join(PACKAGE_ROOT, 'dist/cli/main.js'), 'sub', '-p', portOf(broker), '-q', String(qos), 't'];
  const child = spawn(process.execPath, args);
  t.teardown(() => child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  await broker.answerSubscribe(1, qos);
  broker.send({ cmd: 'publish', topic: 't', payload: LARGE, qos, messageId: 1 });
  await once(child.stdout, 'readable');
  return { broker, child, exited };
}

for (const [qos, acknowledgement] of [
  [1, 'puback'],
  [2, 'pubrec'],
]) {
  test.serial(`sub acknowledges a QoS ${qos} message only when its output has taken it`, async (t) => {
    const { broker, child } = await stalledSubscriber(t, qos);
    let readBytes = 0;
    await until(() => {
      readBytes += child.stdout.read()?.length ?? 0;
      return readBytes > LARGE.length / 8;
    }, 'a part of the message');
    t.deepEqual(broker.received(acknowledgement), []);
    child.stdout.on('data', () => {}).resume();
    t.like(await broker.nth(acknowledgement, 1), { messageId: 1 });
  });
}

test.serial('sub finishes its output before it reports a lost broker', async (t) => {
  const { broker, child, exited } = await stalledSubscriber(t, 1);
  broker.cut();
  t.is((await buffer(child.stdout)).length, LARGE.length + 1);
  t.deepEqual(await exited, [1, null]);
});

test.serial('a signal ends sub while its reader is stalled', async (t) => {
  const { child, exited } = await stalledSubscriber(t, 1);
  const stderr = buffer(child.stderr);
  child.kill('SIGTERM');
  const [code] = await exited;
  assertRefused(t, { code, stderr: String(await stderr).replace(/^subscribed.*\n/, '') }, /the last message/);
});

test('sub ends at its timeout or on a signal while the broker is frozen', async (t) => {
  const broker = await scriptedBroker(t);
  const timed = skerry(t, ['sub', '-p', portOf(broker), '-W', 1, 't']);
  await broker.answerSubscribe(1);
  const signalled = skerry(t, ['sub', '-p', portOf(broker), 't']);
  await broker.answerSubscribe(2);
  t.is((await signalled.kill('SIGTERM')).code, 0);
  t.is((await timed.ended()).code, 0);
});

test("sub's timeout bounds the wait for a connection too", async (t) => {
  const broker = await scriptedBroker(t, null);
  assertRefused(t, await skerry(t, ['sub', '-p', portOf(broker), '-W', 1, 't']).ended(8000), /cannot connect/);
});

test('pub ends when the broker does not answer its goodbye', async (t) => {
  const broker = await scriptedBroker(t);
  t.like(await run(t, ['pub', '-p', portOf(broker), '-q', 0, 't', 'on']), { code: 0, stderr: '' });
  t.is(String((await broker.nth('publish', 1)).payload), 'on');
});
