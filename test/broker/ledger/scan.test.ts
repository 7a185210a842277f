import test from 'ava';
import fc from 'fast-check';
import { compareKeys } from '../../../broker/ledger/entries.ts';
import { scanTopics } from '../../../broker/ledger/scan.ts';
import { matches } from '../../support/naive-match.ts';

const name = fc.constantFrom('', 'a', 'a-', 'a0', 'ab', 'b', '$', '\uffee', '\u{1f600}');
const topic = fc.array(name, { minLength: 1, maxLength: 4 }).map((levels) => levels.join('/'));
const filter = fc
  .tuple(fc.array(fc.oneof(name, fc.constant('+')), { minLength: 1, maxLength: 4 }), fc.constantFrom('', '/#'))
  .map(([levels, tail]) => levels.join('/') + tail)
  .filter((text) => text !== '');

function scan(keys, wanted) {
  const ledger = { keys: (_, from, count) => keys.filter((key) => compareKeys(key, from) >= 0).slice(0, count) };
  const found = { topics: [], slices: 0 };
  for (let next = ''; next !== undefined && found.slices < 10_000; found.slices++) {
    const slice = scanTopics(ledger, 'retained', wanted, next);
    found.topics.push(...slice.topics.filter((key) => keys.includes(key)));
    next = slice.next;
  }
  return found;
}

test('a scan finds each topic that the naive matcher does, once, in the order of its bytes', (t) => {
  const check = (topics, wanted) => {
    const keys = topics.filter((key) => key !== '').sort((a, b) => Buffer.from(a).compare(Buffer.from(b)));
    t.deepEqual(
      scan(keys, wanted).topics,
      keys.filter((key) => matches(wanted, key)),
    );
  };
  fc.assert(fc.property(fc.uniqueArray(topic, { minLength: 200, maxLength: 400 }), filter, check), {
    seed: 1,
    numRuns: 200,
  });
});

test('a scan leaps over the branches that cannot match', (t) => {
  const keys = Array.from({ length: 20_000 }, (_, index) => `dev/${index % 4}/${index >> 2}/v`).sort(compareKeys);
  t.deepEqual(
    ['dev/+/77/v', 'dev/3/77/#', '+/x'].map((wanted) => scan(keys, wanted).slices <= 10),
    [true, true, true],
  );
});
