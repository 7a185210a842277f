import assert from 'node:assert/strict';
import test from 'ava';
import fc from 'fast-check';
import { intersect } from '../../broker/access/filter-list.ts';
import { FilterIndex } from '../../topics/filter-index.ts';
import { isFilter, isTopic, matches as matchesOne } from '../../topics/filters.ts';
import { MatchCache } from '../../topics/match-cache.ts';
import { SCALE, SEED } from '../fuzz/runs.ts';
import { matches } from '../support/naive-match.ts';

const path = (...levels) =>
  fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 5 }).map((names) => names.join('/'));
// With few names, most pairs nearly match. The rare ones trip a matcher that folds case, or looks names up in objects.
const NAMES = ['a', 'a', 'a', 'b', '', '', '$s', '$', 'A', 'å', '__proto__'];
const topic = path(...NAMES).filter(isTopic);
const filter = path(...NAMES, '+', '+', '+', '#', '#').filter(isFilter);

/** A topic that the filter matches, or that is one step from it. */
const nearTopic = (wanted) =>
  fc
    .tuple(fc.constantFrom(...NAMES), fc.constantFrom('', '/', '/a', '/$s/'), fc.boolean())
    .map(
      ([name, rest, cut]) => wanted.replaceAll('+', name).replace(cut ? /\/?(#|[^/]*)$/ : '#', cut ? '' : name) + rest,
    )
    .filter(isTopic);

const runs = (count) => ({ seed: SEED, numRuns: count * SCALE });

test('one filter matches as the specification says, alone and in an index', (t) => {
  const outcomes = new Set();
  const pair = filter.chain((wanted) => fc.tuple(fc.constant(wanted), fc.oneof(topic, nearTopic(wanted))));
  const check = ([wanted, name]) => {
    const expected = matches(wanted, name);
    const index = new FilterIndex();
    index.add(wanted, 'owner');
    let visits = 0;
    index.match(name, () => visits++);
    outcomes.add(expected);
    return matchesOne(wanted, name) === expected && visits === Number(expected);
  };
  fc.assert(fc.property(pair, check), runs(5000));
  t.is(outcomes.size, 2);
});

test('the index agrees with a list after every addition and removal', (t) => {
  const check = (filters, changes, topics) => {
    const index = new FilterIndex();
    const entries = new Map();
    for (const [choice, owner, wanted] of changes) {
      const changed = filters[choice % filters.length];
      const { revision } = index;
      if (wanted) {
        index.add(changed, owner);
        entries.set(`${owner} ${changed}`, { filter: changed, owner });
        assert.ok(index.revision > revision);
      } else {
        index.delete(changed, owner);
        if (entries.delete(`${owner} ${changed}`)) assert.ok(index.revision > revision);
      }
      const listed = (test) =>
        [...entries.values()]
          .filter(test)
          .map((entry) => `${entry.owner}=${entry.filter}`)
          .sort();
      for (const name of topics) {
        const found = [];
        index.match(name, (key, matched) => found.push(`${key}=${matched}`));
        assert.deepEqual(
          found.sort(),
          listed((entry) => matches(entry.filter, name)),
        );
      }
      const owners = [...index.owners(changed)].map((key) => `${key}=${changed}`);
      assert.equal(index.count(changed), owners.length);
      assert.deepEqual(
        owners.sort(),
        listed((entry) => entry.filter === changed),
      );
      assert.equal([...index.select((key) => key === owner)].includes(changed), wanted);
      assert.equal(index.empty, entries.size === 0);
    }
    for (const entry of entries.values()) index.delete(entry.filter, entry.owner);
    assert.ok(index.empty);
  };
  // Changes draw on a few filters, so that removals hit.
  const filters = fc.array(filter, { minLength: 1, maxLength: 12 });
  const changes = fc.array(fc.tuple(fc.nat(11), fc.nat(2), fc.boolean()), { maxLength: 60, size: 'max' });
  t.notThrows(() => fc.assert(fc.property(filters, changes, fc.array(topic, { minLength: 5 }), check), runs(200)));
});

test('the index finds the filters that share a topic with another', (t) => {
  const outcomes = new Set();
  const check = (filters, other) => {
    const index = new FilterIndex();
    for (const each of filters) index.add(each, 'owner');
    const found = [];
    index.overlaps(other, (_, theirs) => void found.push(theirs));
    outcomes.add(found.length > 0);
    assert.deepEqual(found.sort(), filters.filter((each) => intersect(each, other) !== undefined).sort());
  };
  fc.assert(fc.property(fc.uniqueArray(filter, { maxLength: 8 }), filter, check), runs(1500));
  t.is(outcomes.size, 2);
});

function cachedIndex() {
  const index = new FilterIndex();
  const worked = [];
  const match = (name) => {
    const found = [];
    index.match(name, (_, matched) => found.push(matched));
    worked.push(name);
    return found.sort();
  };
  return { index, worked, cache: new MatchCache(match, index) };
}

test('a cache gives what the index would, whatever changes between its uses', (t) => {
  const check = (filters, topics, steps) => {
    const { index, cache } = cachedIndex();
    for (const [choice, action] of steps) {
      const name = topics[choice % topics.length];
      const listed = filters.filter((each) => index.count(each) > 0 && matches(each, name));
      if (action === 'get') assert.deepEqual(cache.get(name), listed.sort());
      else index[action](filters[choice % filters.length], 'owner');
    }
  };
  const step = fc.tuple(fc.nat(99), fc.constantFrom('get', 'get', 'get', 'add', 'delete'));
  const steps = fc.array(step, { maxLength: 200, size: 'max' });
  const filters = fc.uniqueArray(filter, { minLength: 1 });
  t.notThrows(() => fc.assert(fc.property(filters, fc.array(topic, { minLength: 10 }), steps, check), runs(100)));
});

test('a change of a filter costs a cache only the topics that it matches', (t) => {
  const { index, worked, cache } = cachedIndex();
  const topics = Array.from({ length: 100 }, (_, number) => `plant/${number}/temp`);
  for (const name of topics) cache.get(name);
  for (const changed of ['plant/1/temp', 'plant/2/#', '+/3/+', 'plant/+/flow']) index.add(changed, 'owner');
  for (const name of [...topics, ...topics]) cache.get(name);
  t.deepEqual(worked.slice(topics.length), topics.slice(1, 4));
});

test('wildcards fill a level, and # comes last', (t) => {
  for (const good of ['#', '+', 'a/+/#', '/', 'a b', '+/+']) t.true(isFilter(good), good);
  for (const bad of ['', 'a#', '#/a', 'a/+b', 'a\0']) t.false(isFilter(bad), bad);
});
