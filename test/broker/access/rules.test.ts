import test from 'ava';
import fc from 'fast-check';
import { Access } from '../../../broker/access/access.ts';
import { applyChange } from '../../../broker/access/changes.ts';
import { FilterList, intersect } from '../../../broker/access/filter-list.ts';
import { RIGHTS } from '../../../broker/access/records.ts';
import { matches } from '../../../topics/filters.ts';
import { addRule, addUser, bareContext, removeUser } from './fixtures.ts';

const RUNS = { seed: 1, numRuns: 1000 };
const levels = (...names) => fc.array(fc.constantFrom(...names), { maxLength: 3 });
const named = (arbitrary) => arbitrary.map((parts) => parts.join('/')).filter((name) => name !== '');
const topic = named(levels('a', 'ab', '', '$s'));
const filter = named(
  fc.tuple(levels('a', 'ab', '', '$s', '+'), fc.constantFrom([], ['#'])).map((parts) => parts.flat()),
);
const topics = fc.array(topic, { minLength: 20, maxLength: 20 });

function accessWith(...rules) {
  const access = new Access(bareContext(), true);
  for (const name of ['alice', 'bob', '+', 'a/b']) addUser(access, name);
  for (const rule of rules) addRule(access, ...rule);
  return access;
}

const rights = (permit, topic) => `${permit.mayReceive(topic) ? 'r' : ''}${permit.mayPublish(topic) ? 'w' : ''}`;

test('matching in place, and the intersection of two filters, agree with the plain matcher', (t) => {
  const agrees = (one, other, names) => {
    const both = intersect(one, other);
    return names.every(
      (name) =>
        new FilterList([one]).matches(name) === matches(one, name) &&
        (both !== undefined && matches(both, name)) === (matches(one, name) && matches(other, name)),
    );
  };
  t.notThrows(() => fc.assert(fc.property(filter, filter, topics, agrees), RUNS));
});

test('a subscription is never refused if some topic of it may be received', (t) => {
  const rule = fc.tuple(fc.constantFrom('everybody', 'user alice'), fc.constantFrom(...RIGHTS), filter);
  const holds = (rules, wanted, names) => {
    const permit = accessWith(...rules).permit('alice', 'c');
    return permit.maySubscribe(wanted) || !names.some((name) => matches(wanted, name) && permit.mayReceive(name));
  };
  t.notThrows(() => fc.assert(fc.property(fc.array(rule, { maxLength: 5 }), filter, topics, holds), RUNS));
});

test('a subscription is refused if nothing of it may be received', (t) => {
  const permit = accessWith(['user alice', 'read', 'a/#'], ['user alice', 'deny', 'a/x/#']).permit('alice', 'c');
  for (const granted of ['#', '+/b', 'a/+/c']) t.true(permit.maySubscribe(granted), granted);
  for (const refused of ['b/#', 'a/x/+', '+/x', '$SYS/#']) t.false(permit.maySubscribe(refused), refused);
});

test('a permit follows the rules: all topics, then those of its first rule, then none', (t) => {
  const access = accessWith();
  const [alice, bob] = [access.permit('alice', 'c'), access.permit('bob', 'c')];
  t.is(rights(alice, '$SYS/x'), 'rw');
  addRule(access, 'user alice', 'read', 'a/#');
  t.deepEqual([rights(alice, 'a'), rights(alice, 'b'), rights(bob, 'b')], ['r', '', 'rw']);
  applyChange(access.roster, { action: 'remove-rule', subject: 'user alice', rule: { right: 'read', filter: 'a/#' } });
  t.deepEqual([rights(alice, 'a'), rights(alice, 'b')], ['', '']);
  removeUser(access, 'bob');
  t.is(rights(bob, 'b'), '');
});

test('a user that is added again has neither its old rules nor all topics', (t) => {
  const access = accessWith(['user alice', 'read', 'a']);
  removeUser(access, 'alice');
  addUser(access, 'alice');
  t.is(rights(access.permit('alice', 'c'), 'a'), '');
});

test("a client's own rules come before those for everybody, and in each a denial comes first", (t) => {
  const access = accessWith(
    ['everybody', 'readwrite', '#'],
    ['everybody', 'deny', 'secret/#'],
    ['user alice', 'read', 'secret/#'],
    ['user alice', 'deny', '+/x'],
    ['anonymous', 'deny', 'inside'],
  );
  const of = (user) =>
    ['secret/a', 'secret/x', 'a/x', 'inside', '$SYS/a'].map((at) => rights(access.permit(user, 'c'), at));
  t.deepEqual(of('alice'), ['r', '', '', 'rw', '']);
  t.deepEqual(of('bob'), ['', '', 'rw', 'rw', '']);
  t.deepEqual(of(null), ['', '', 'rw', '', '']);
});

test('placeholders are filled once, and no name widens a rule', (t) => {
  for (const subject of ['everybody', undefined]) {
    const of = (user, clientId, topic) => {
      const whose = subject ?? (user ? `user ${user}` : 'anonymous');
      const access = accessWith([whose, 'readwrite', 'u/%u/#'], [whose, 'readwrite', '%c/c']);
      return rights(access.permit(user, clientId), topic);
    };
    t.deepEqual(
      [of('alice', 'x', 'u/alice/1'), of('alice', 'x', 'x/c'), of('alice', '%u', '%u/c')],
      ['rw', 'rw', 'rw'],
    );
    t.deepEqual([of('alice', 'x', 'u/bob'), of('alice', '%u', 'alice/c'), of(null, 'x', 'u//1')], ['', '', '']);
    t.deepEqual([of('+', 'x', 'u/bob'), of('a/b', 'x', 'u/a/b'), of('alice', '+', 'x/c')], ['', '', '']);
    t.deepEqual(
      [of('alice', '#', 'x/c'), of('alice', 'u/bob', 'u/bob/c'), of('alice', '$SYS', '$SYS/c')],
      ['', '', ''],
    );
  }
});

test('no client id slips past a denial', (t) => {
  const access = accessWith(['user alice', 'readwrite', '#'], ['user alice', 'deny', 'locked/%c']);
  t.is(rights(access.permit('alice', 'a/b'), 'locked/a/b'), '');
  t.is(rights(access.permit('alice', 'a+'), 'locked/a'), '');
});

test('an imported ACL replaces the rules and confines everybody, even without a pattern', (t) => {
  const access = accessWith(['user alice', 'read', 'a']);
  const rules = [{ subject: 'user alice', rules: [{ right: 'write', filter: '%u', literal: true }] }];
  const of = (user) => ['a', '%u', 'alice'].map((topic) => rights(access.permit(user, 'c'), topic));
  applyChange(access.roster, { action: 'import', users: [], rules, merge: true });
  t.deepEqual(of('alice'), ['r', 'w', '']);
  applyChange(access.roster, { action: 'import', users: [], rules: [] });
  for (const user of ['alice', 'bob', null]) t.deepEqual(of(user), ['', '', '']);
});
