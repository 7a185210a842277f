import test from 'ava';
import fc from 'fast-check';
import { FilterIndex } from '../../topics/filter-index.ts';
import { isFilter, isTopic } from '../../topics/filters.ts';
import { matches } from '../support/naive-match.ts';

const path = (...levels) =>
  fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 4 }).map((names) => names.join('/'));
const topic = path('a', 'b', '', '$s').filter(isTopic);
const filter = path('a', 'b', '', '$s', '+', '#').filter(isFilter);

test('the index matches as the specification says, through additions and removals', (t) => {
  const check = (changes, topics) => {
    const index = new FilterIndex();
    const entries = new Map();
    for (const [changed, owner, wanted] of changes) {
      const key = `${owner} ${changed}`;
      if (wanted) index.set(changed, owner, key);
      else index.delete(changed, owner);
      entries.set(key, wanted ? changed : undefined);
    }
    for (const name of topics) {
      const found = [];
      index.match(name, (key) => found.push(key));
      const expected = [...entries.keys()].filter((key) => entries.get(key) && matches(entries.get(key), name));
      t.deepEqual(found.sort(), expected.sort());
    }
    for (const [changed, owner] of changes) index.delete(changed, owner);
    t.true(index.empty);
  };
  const changes = fc.array(fc.tuple(filter, fc.nat(1), fc.boolean()), { maxLength: 60, size: 'max' });
  fc.assert(fc.property(changes, fc.array(topic), check), { seed: 1, numRuns: 200 });
});

test('wildcards fill a level, and # comes last', (t) => {
  for (const good of ['#', '+', 'a/+/#', '/', 'a b', '+/+']) t.true(isFilter(good), good);
  for (const bad of ['', 'a#', '#/a', 'a/+b', 'a\0']) t.false(isFilter(bad), bad);
});
