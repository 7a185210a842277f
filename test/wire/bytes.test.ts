import test from 'ava';
import fc from 'fast-check';
import { ByteWriter } from '../../wire/bytes.ts';
import { noise } from '../support/telemetry.ts';

test('a writer copies pieces of any length, from any place in any buffer', (t) => {
  const sources = [0, 1, 2, 3].map((shift) => noise(1000, shift + 1).subarray(shift));
  const piece = fc.tuple(fc.nat(3), fc.nat(700), fc.nat(200));
  const check = (turns, likelyBytes) => {
    const out = new ByteWriter(likelyBytes);
    for (const pieces of turns) {
      for (const [source, start, count] of pieces) out.bytes(sources[source], start, start + count);
      const expected = pieces.map(([source, start, count]) => sources[source].subarray(start, start + count));
      t.true(out.take().equals(Buffer.concat(expected)));
    }
  };
  const turns = fc.array(fc.array(piece, { maxLength: 100, size: 'max' }), { maxLength: 3 });
  fc.assert(fc.property(turns, fc.nat(5000), check), { seed: 1, numRuns: 50 });
});
