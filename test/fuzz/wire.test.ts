import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import test from 'ava';
import { peerMessage } from '../../broker/routing/frames.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { CONTROL, decodeControl, FLEETING, RELIABLE } from '../../wire/frames.ts';
import { Keyring } from '../../wire/keyring.ts';
import { Link } from '../../wire/link.ts';
import { Seal } from '../../wire/seal.ts';
import { Process, Timeline } from '../simulator/time.ts';
import { cutUp, mutateBytes, randomBytes } from './mutations.ts';
import { fuzz } from './runs.ts';

test('no damaged datagram opens, or keeps the genuine one from opening', (t) => {
  fuzz(t, 3, (random) => {
    const [sender, receiver] = [1, 2].map(() => new Seal(new Keyring(undefined), 'a', random.id(16)));
    for (let round = 0; round < 500; round++) {
      const payload = randomBytes(random);
      const datagram = sender.close(payload);
      const damaged = random.chance(0.1) ? randomBytes(random, 100) : mutateBytes(random, datagram);
      if (!damaged.equals(datagram)) assert.notEqual(receiver.open(damaged).verdict, 'genuine');
      assert.deepEqual(receiver.open(datagram).payload, payload);
    }
  });
});

function linkEnd(timeline) {
  const end = { written: [], frames: [], closed: [] };
  end.stream = Object.assign(new EventEmitter(), { write: (bytes) => end.written.push(bytes), destroy() {} });
  const listener = { frame: (frame) => end.frames.push(frame), closed: (reason) => end.closed.push(reason) };
  return Object.assign(end, { link: new Link(new Process(timeline), end.stream, listener) });
}

function readLink(pieces) {
  const { stream, frames, closed } = linkEnd(new Timeline());
  for (const piece of pieces) stream.emit('data', piece);
  return { frames, closed };
}

test('a link makes the same of damaged bytes however they are cut', (t) => {
  fuzz(t, 3, (random) => {
    for (let round = 0; round < 500; round++) {
      const timeline = new Timeline();
      const { link, written } = linkEnd(timeline);
      for (const kind of [CONTROL, RELIABLE, FLEETING, RELIABLE]) link.send(randomBytes(random, 20), kind);
      timeline.run(1);
      const bytes = random.chance(0.1) ? randomBytes(random) : mutateBytes(random, Buffer.concat(written));
      assert.deepEqual(readLink(cutUp(random, bytes)), readLink([bytes]));
    }
  });
});

test('JSON that is nested too deeply for the stack is refused', (t) => {
  const frame = Buffer.from(`{"type":${'['.repeat(200_000)}${']'.repeat(200_000)}}`);
  t.throws(() => decodeControl(peerMessage, frame), { instanceOf: MalformedError });
});
