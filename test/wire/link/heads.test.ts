import test from 'ava';
import fc from 'fast-check';
import { MalformedError } from '../../../wire/bytes.ts';
import { Heads } from '../../../wire/link/heads.ts';
import { noise } from '../../support/telemetry.ts';

const HEAD_BYTES = 70;

function parcel(stream, changes, rest) {
  const head = Buffer.concat([Buffer.of(1, HEAD_BYTES), noise(HEAD_BYTES - 2, stream + 1)]);
  for (const [at, value] of changes) head[at] = value;
  return Buffer.concat([head, Buffer.from(rest)]);
}

test('any frames come out as they went in, also from more streams than there are heads kept', (t) => {
  const changes = fc.array(fc.tuple(fc.nat(HEAD_BYTES - 1), fc.nat(255)), { maxLength: 5 });
  const frame = fc.oneof(
    { weight: 5, arbitrary: fc.tuple(fc.nat(20), changes, fc.uint8Array()).map((parts) => parcel(...parts)) },
    { weight: 1, arbitrary: fc.uint8Array({ minLength: 1, maxLength: 300, size: 'max' }).map(Buffer.from) },
  );
  const check = (frames) => {
    const [near, far] = [new Heads(), new Heads()];
    const arrived = frames.map((one) => {
      const sent = near.abridge(one);
      return sent ? far.restore(Buffer.from(sent)) : one;
    });
    t.true(arrived.every((one, index) => one.equals(frames[index])));
  };
  fc.assert(fc.property(fc.array(frame, { maxLength: 100, size: 'max' }), check), { seed: 1, numRuns: 40 });
});

test('a head costs a byte, and two for each that changed, also while streams take turns', (t) => {
  const heads = new Heads();
  const round = (number) => [0, 1, 2].map((stream) => heads.abridge(parcel(stream, [[60, number]], 'rest')).length);
  t.deepEqual([round(1), round(2)], [Array(3).fill(HEAD_BYTES + 4), Array(3).fill(3 + 4)]);
});

test('a patch for no head, or one that is cut or breaks its head, is malformed', (t) => {
  for (const patch of [
    Buffer.alloc(0),
    Buffer.of(0x88),
    Buffer.of(0x81, 5),
    Buffer.of(0x81, 1, 200),
    Buffer.of(1, 2),
  ]) {
    const heads = new Heads();
    heads.restore(parcel(0, [], ''));
    t.throws(() => heads.restore(patch), { instanceOf: MalformedError });
  }
});
