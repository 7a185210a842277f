import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import test from 'ava';
import { peerMessage } from '../../broker/routing/frames.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { Keyring } from '../../wire/keys/keyring.ts';
import { Seal } from '../../wire/keys/seal.ts';
import { ChunkWriter, RETRACT } from '../../wire/link/chunks.ts';
import { CONTROL, decodeControl, FLEETING, RELIABLE } from '../../wire/link/frames.ts';
import { Link } from '../../wire/link/link.ts';
import { streamPair } from '../simulator/streams.ts';
import { Process, Timeline } from '../simulator/time.ts';
import { telemetry } from '../support/telemetry.ts';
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
  end.stream = Object.assign(new EventEmitter(), { write: (bytes) => end.written.push(bytes), end() {}, destroy() {} });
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

const KINDS = [CONTROL, RELIABLE, FLEETING];
const READINGS = Buffer.from(`+${telemetry(300)}`);

test('a link makes the same of damaged fragments and compressed blocks however they are cut', (t) => {
  fuzz(t, 3, (random) => {
    const writer = new ChunkWriter(new Process(new Timeline()), () => {});
    for (const flow of 'abcdef') writer.queue.push(READINGS.subarray(0, 300), random.pick(KINDS), flow);
    while (writer.queue.bytes > 0) writer.slice(200, random.chance(0.7));
    writer.signal(RETRACT, 1);
    const genuine = writer.out.take();
    assert.equal(readLink([genuine]).frames.length, 6);
    for (let round = 0; round < 200; round++) {
      const bytes = mutateBytes(random, genuine);
      assert.deepEqual(readLink(cutUp(random, bytes)), readLink([bytes]));
    }
  });
});

test('all that a link takes arrives, in order within its kind and flow, on any path and through a retraction', (t) => {
  fuzz(t, 3, (random) => {
    const timeline = new Timeline();
    const process = new Process(timeline);
    const delayMs = random.pick([1, 50, 750]);
    const path = { delayMs: () => delayMs, open: () => true, bytesPerMs: random.pick([6, 60, 6000]), carried() {} };
    const ends = streamPair(timeline, { process, path }, { process, path }).map((stream) => {
      const end = { sent: {}, received: {}, closed: [] };
      const listener = { frame: (frame) => note(end.received, frame), closed: (reason) => end.closed.push(reason) };
      return Object.assign(end, { link: new Link(process, stream, listener) });
    });
    function note(lines, frame) {
      const line = frame.toString('hex', 0, 2);
      lines[line] = [...(lines[line] ?? []), frame];
    }
    for (let round = 0; round < 200; round++) {
      const { link, sent } = random.pick(ends);
      const [kind, flow] = [random.pick(KINDS), random.pick([1, 2, 3, 4])];
      const body = random.chance(0.3)
        ? randomBytes(random)
        : READINGS.subarray(round, random.pick([400, 1200, 40_000]));
      const frame = Buffer.concat([Buffer.of(kind, flow), body]);
      if (link.send(frame, kind, `origin ${flow}`)) note(sent, frame);
      if (round >= 190) link.retract();
      timeline.run(random.pick([0, 0, 10, 300]));
    }
    timeline.run(1_000_000);
    for (const [index, { received, closed }] of ends.entries()) {
      assert.deepEqual(received, ends[1 - index].sent);
      assert.deepEqual(closed, ['the connection closed']);
    }
  });
});

test('JSON that is nested too deeply for the stack is refused', (t) => {
  const frame = Buffer.from(`{"type":${'['.repeat(200_000)}${']'.repeat(200_000)}}`);
  t.throws(() => decodeControl(peerMessage, frame), { instanceOf: MalformedError });
});
