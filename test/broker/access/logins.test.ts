import { setImmediate as nextTurn } from 'node:timers/promises';
import test from 'ava';
import { Access } from '../../../broker/access/access.ts';
import { hashPassword, isHash, verifyPassword } from '../../../broker/access/hashes.ts';
import { Passwords } from '../../../broker/access/passwords.ts';
import { ARGON2, addUser, bareContext, PBKDF2, removeUser, SHA512 } from './fixtures.ts';

function accessWith(names, allowAnonymous = false) {
  const access = new Access(bareContext(), allowAnonymous);
  for (const name of names) addUser(access, name);
  return access;
}

function login(access, username, password, more = {}) {
  const credentials = { address: '192.0.2.1', local: false, username, password: password && Buffer.from(password) };
  return new Promise((resolve) => access.login({ ...credentials, ...more }, resolve));
}

/** Passwords that note each hash. Only "secret" is right. */
function counting(names) {
  const { context, roster } = accessWith(names);
  const counted = { hashed: [], hashes: new Set(), running: 0, mostAtOnce: 0 };
  const passwords = new Passwords(context, roster, async (hash, password) => {
    counted.hashed.push(String(password));
    counted.hashes.add(hash);
    counted.mostAtOnce = Math.max(counted.mostAtOnce, ++counted.running);
    await nextTurn();
    counted.running--;
    return String(password) === 'secret';
  });
  const check = (address, name, password) =>
    new Promise((resolve) => passwords.check(address, name, Buffer.from(password), resolve));
  return Object.assign(counted, { passwords, check });
}

const range = (count) => Array.from({ length: count }, (_, index) => index);

test("Skerry's hashes and all three kinds of Mosquitto's take their password and no other", async (t) => {
  const own = await hashPassword(Buffer.from('secret'));
  t.not(own, await hashPassword(Buffer.from('secret')));
  for (const hash of [own, PBKDF2, ARGON2, SHA512]) {
    t.true(await verifyPassword(hash, Buffer.from(hash === SHA512 ? 'pä ss' : 'secret')), hash);
    for (const wrong of ['Secret', '']) t.false(await verifyPassword(hash, Buffer.from(wrong)), hash);
  }
});

test('a hash that is cut short, unknown or ruinous to check is none', (t) => {
  const ruinous = [PBKDF2.replace('$101$', '$2000000000$'), ARGON2.replace('47104', '4194304')];
  for (const hash of ['', 'secret', PBKDF2.slice(0, -8), PBKDF2.replace('$7', '$8'), ...ruinous]) t.false(isHash(hash));
});

test('anonymous clients are let in when that is allowed, or on loopback while there are no users', async (t) => {
  for (const allowed of [false, true]) {
    for (const users of [[], ['alice']]) {
      for (const local of [false, true]) {
        const outcome = await login(accessWith(users, allowed), undefined, undefined, { local });
        if (allowed || (local && users.length === 0)) t.is(outcome.user, null);
        else t.is(outcome, 'not-authorized');
      }
    }
  }
});

test('the first user ends the logins that rested on there being none', async (t) => {
  const [closed, open] = [accessWith([]), accessWith([], true)];
  const [local, named, plain] = [
    await login(closed, 'x', 'y', { local: true }),
    await login(open, 'x'),
    await login(open),
  ];
  t.deepEqual([local.user, named.user], [null, null]);
  const told = new Promise((resolve) => closed.watchers.add(resolve));
  for (const access of [closed, open]) addUser(access, 'alice');
  await told;
  t.deepEqual([closed.stands(local), open.stands(named), open.stands(plain)], [false, false, true]);
  t.is(await login(open, 'x', 'y'), 'bad-credentials');
});

test('removing the last user opens nothing beyond loopback', async (t) => {
  const access = accessWith(['alice']);
  removeUser(access, 'alice');
  t.is(await login(access, 'alice', 'secret'), 'not-authorized');
  t.is(await login(access, undefined, undefined, { certified: 'alice' }), 'not-authorized');
});

test('a login stands until its password changes, also one that is being checked', async (t) => {
  const access = accessWith(['alice']);
  const first = await login(access, 'alice', 'secret');
  addUser(access, 'alice');
  t.true(access.stands(first));
  const racing = login(access, 'alice', 'secret');
  addUser(access, 'alice', SHA512);
  t.false(access.stands(first));
  t.is(await racing, 'bad-credentials');
  t.is(await login(access, 'alice', 'secret'), 'bad-credentials');
  t.is((await login(access, 'alice', 'pä ss')).user, 'alice');
});

test('a certificate logs in as the user of its name, for as long as there is one', async (t) => {
  const access = accessWith(['alice']);
  addUser(access, 'crane', null);
  const certified = await login(access, 'alice', 'secret', { certified: 'crane' });
  t.is(certified.user, 'crane');
  for (const password of [undefined, 'secret']) t.is(await login(access, 'crane', password), 'bad-credentials');
  removeUser(access, 'crane');
  t.false(access.stands(certified));
  t.is(await login(access, undefined, undefined, { certified: 'crane' }), 'not-authorized');
});

test('a refusal is logged with the name quoted, and without the password', async (t) => {
  const access = accessWith(['alice']);
  await login(access, 'a\n"b', 'secret');
  t.deepEqual(access.context.lines, ['refused a login as "a\\n\\"b" from 192.0.2.1: wrong user name or password']);
});

test("an unknown name costs a user's hash, and is not let in by that user's password", async (t) => {
  const { check, hashes } = counting(['alice']);
  t.is(await check('a', 'nobody', 'secret'), 'bad-credentials');
  t.deepEqual([...hashes], [PBKDF2]);
});

test('clients that share a password share a hash, and later ones need none', async (t) => {
  const { check, hashed } = counting(['fleet']);
  const outcomes = await Promise.all(range(5000).map((index) => check(`host ${index % 50}`, 'fleet', 'secret')));
  t.true(outcomes.every(({ proof }) => proof));
  t.truthy((await check('elsewhere', 'fleet', 'secret')).proof);
  t.true(hashed.length <= 2);
});

test('5,000 users at one address all get in, two hashes at a time, and another address does not wait', async (t) => {
  const counted = counting(range(5000).map(String));
  const crowd = Promise.all(range(5000).map((index) => counted.check('nat', String(index), 'secret')));
  await counted.check('elsewhere', '0', 'other');
  t.true(counted.hashed.indexOf('other') <= 3);
  t.true((await crowd).every(({ proof }) => proof));
  t.is(counted.mostAtOnce, 2);
});

test('nothing is hashed for a client that has gone, and a full line is refused at once', async (t) => {
  const { passwords, check, hashed } = counting(['alice']);
  const gone = range(10_002).map((index) => passwords.check('a', String(index), Buffer.from('x'), t.fail));
  t.is(await check('a', 'alice', 'secret'), 'busy');
  for (const withdraw of gone) withdraw();
  await check('a', 'alice', 'secret');
  t.deepEqual(hashed, ['x', 'x', 'secret']);
});

test('a device that repeats a stale password costs one hash, and shuts nobody out', async (t) => {
  const { check, hashed } = counting(['fleet']);
  for (const _ of range(2000)) t.is(await check('nat', 'fleet', 'stale'), 'bad-credentials');
  t.truthy((await check('nat', 'fleet', 'secret')).proof);
  t.deepEqual(hashed, ['stale', 'secret']);
});

test('ten wrong passwords shut out that name at that address for a minute', async (t) => {
  const access = accessWith(['alice', 'bob']);
  await login(access, 'alice', 'secret');
  for (const index of range(10)) t.is(await login(access, 'alice', `guess ${index}`), 'bad-credentials');
  t.is(await login(access, 'alice', 'secret'), 'too-many-attempts');
  t.is((await login(access, 'bob', 'secret')).user, 'bob');
  t.is((await login(access, 'alice', 'secret', { address: '192.0.2.2' })).user, 'alice');
  access.context.clock.atMs += 60_000;
  t.is((await login(access, 'alice', 'secret')).user, 'alice');
});

test('guesses count without waiting for their answers, and from every loopback address', async (t) => {
  const { passwords, check } = counting(['alice']);
  await check('127.0.0.1', 'alice', 'secret');
  for (const index of range(10)) passwords.check(`127.0.1.${index}`, 'alice', Buffer.from(`${index}`), t.fail)();
  t.is(await check('127.0.0.1', 'alice', 'secret'), 'too-many-attempts');
});

test('failures under many names shut out an address, but not those who have logged in there', async (t) => {
  const { check, hashed } = counting(['alice', 'bob']);
  await check('nat', 'alice', 'secret');
  const outcomes = await Promise.all(range(1500).map((index) => check('nat', String(index), 'x')));
  t.is(outcomes.at(-1), 'too-many-attempts');
  t.true(hashed.length < 1005);
  t.is(await check('nat', 'bob', 'secret'), 'too-many-attempts');
  t.truthy((await check('nat', 'alice', 'secret')).proof);
});
