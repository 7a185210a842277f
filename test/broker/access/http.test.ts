import { once } from 'node:events';
import { chmodSync, existsSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import test from 'ava';
import { Access } from '../../../broker/access/access.ts';
import { HttpGuard } from '../../../broker/access/http-guard.ts';
import { OperatorToken, passFile, readPass } from '../../../wire/http/operator.ts';
import { runBroker } from '../../support/running.ts';
import { bareContext, PBKDF2 } from './fixtures.ts';

const basic = (login) => `Basic ${Buffer.from(login).toString('base64')}`;

async function guarded(t, settings) {
  const broker = await runBroker(t, settings);
  const operator = `Bearer ${readPass(passFile(broker.data)).token}`;
  async function code(path, authorization, body) {
    const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    return (await fetch(`http://127.0.0.1:${broker.http.port}${path}`, request)).status;
  }
  const add = (name, by, admin) => code('/api/access', by, { action: 'add-user', name, hash: PBKDF2, admin });
  return { broker, operator, code, add };
}

test('with users, the status needs a login that may read it, and /healthz none', async (t) => {
  const { operator, code, add } = await guarded(t);
  t.is(await code('/api/status'), 200);
  t.is(await add('alice', operator), 200);
  t.is(await code('/healthz'), 200);
  for (const refused of [undefined, basic('alice:wrong'), basic('alice'), 'Bearer wrong', 'Basic', 'Digest x']) {
    t.is(await code('/api/status', refused), 401);
  }
  t.is(await code('/api/status', basic('alice:secret')), 200);
  const allow = (filter) =>
    code('/api/access', operator, { action: 'add-rule', subject: 'user alice', rule: { right: 'read', filter } });
  await allow('#');
  t.is(await code('/api/status', basic('alice:secret')), 403);
  await allow('$SYS/#');
  t.is(await code('/api/status', basic('alice:secret')), 200);
});

test('only the operator or an administrator changes users, even the first, or gives commands', async (t) => {
  const { operator, code, add } = await guarded(t, { allowAnonymous: true });
  t.is(await add('mallory'), 401);
  await add('root', operator, true);
  t.is(await add('alice', basic('root:secret')), 200);
  for (const [by, expected] of [
    [undefined, 401],
    [basic('alice:secret'), 403],
  ]) {
    t.is(await add('mallory', by), expected);
    t.is(await code('/api/access', by), expected);
    t.is(await code('/api/forget?name=b', by, {}), expected);
    t.is(await code('/api/ring', by, {}), expected);
  }
  t.is(await code('/api/forget?name=b', basic('root:secret'), {}), 409);
  t.is(await code('/api/ring', basic('root:secret'), {}), 409);
  t.is(await code('/api/access', operator, { action: 'add-user', name: 'bob', hash: 'plain' }), 400);
});

test('guessing over HTTP is limited, and does not shut out the operator', async (t) => {
  const { operator, code, add } = await guarded(t);
  await add('alice', operator);
  for (let guess = 0; guess < 10; guess++) await code('/api/status', basic(`alice:${guess}`));
  t.is(await code('/api/status', basic('alice:secret')), 429);
  t.is(await code('/api/status', operator), 200);
});

test('a port beyond loopback serves anonymous callers only if that is allowed, and names no file', async (t) => {
  const guard = new HttpGuard(new OperatorToken('data'), false);
  const request = { headers: {}, socket: { remoteAddress: '192.0.2.1', localAddress: '192.0.2.2' } };
  const { code, details } = await t.throwsAsync(guard.identify(new Access(bareContext(), false), request));
  t.deepEqual({ code, details }, { code: 401, details: {} });
  const caller = await guard.identify(new Access(bareContext(), true), request);
  t.deepEqual([caller.isAdmin(), caller.onThisHost], [false, false]);
});

test('an administrator who loses the right during a request changes nothing', async (t) => {
  const { broker, operator, code, add } = await guarded(t);
  await add('root', operator, true);
  await code('/api/access', basic('root:secret'));
  const headers = { authorization: basic('root:secret'), 'content-type': 'application/json', expect: '100-continue' };
  const slow = request({ ...broker.http, method: 'POST', path: '/api/access', headers, agent: false });
  await once(slow, 'continue');
  await add('root', operator, false);
  slow.end(JSON.stringify({ action: 'add-user', name: 'root', admin: true }));
  t.is((await once(slow, 'response'))[0].resume().statusCode, 403);
});

(process.platform === 'win32' ? test.skip : test)('the token and the hashes are for their owner alone', async (t) => {
  const { broker, operator, add } = await guarded(t);
  await add('alice', operator);
  for (const name of ['operator.json', 'broker.db', 'broker.db-wal', 'broker.db-shm', 'broker.lock']) {
    t.is(statSync(join(broker.data, name)).mode & 0o777, 0o600, name);
  }
  await broker.stop();
  t.false(existsSync(passFile(broker.data)));

  // As after a restore from a backup.
  const file = join(broker.data, 'broker.db');
  chmodSync(file, 0o644);
  await runBroker(t, { data: broker.data });
  for (const name of [file, `${file}-wal`]) t.is(statSync(name).mode & 0o777, 0o600, name);
});
