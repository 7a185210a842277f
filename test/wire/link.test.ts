import test from 'ava';
import { CONTROL, RELIABLE } from '../../wire/frames.ts';
import { Link } from '../../wire/link.ts';
import { streamPair } from '../simulator/streams.ts';
import { Process, Timeline } from '../simulator/time.ts';

function linked({ delayMs = 5, bytesPerMs = Number.POSITIVE_INFINITY } = {}) {
  const timeline = new Timeline();
  const process = new Process(timeline);
  const path = { up: true, delayMs: () => delayMs, open: () => path.up, bytesPerMs, carried() {} };
  const streams = streamPair(timeline, { process, path }, { process, path });
  const [near, far] = streams.map((stream) => {
    const end = { stream, frames: [], closed: [] };
    const listener = { frame: (frame) => end.frames.push(frame), closed: (reason) => end.closed.push(reason) };
    return Object.assign(end, { link: new Link(process, stream, listener) });
  });
  return { timeline, path, near, far };
}

test('on a link of 50 kbit/s a control frame overtakes a backlog, and neither end gives up', (t) => {
  const { timeline, near, far } = linked({ bytesPerMs: 6.25 });
  const backlog = Buffer.alloc(500_000, 'data');
  near.link.send(backlog, RELIABLE);
  timeline.run(20_000);
  near.link.send(Buffer.from('urgent'), CONTROL);
  timeline.run(1500);
  t.deepEqual(far.frames.map(String), ['urgent']);
  timeline.run(65_000);
  t.true(far.frames[1].equals(backlog));
  t.deepEqual([near.closed, far.closed], [[], []]);
});

for (const [delayMs, limitMs] of [
  [5, 3500],
  [750, 9500],
]) {
  test(`an idle link with a round trip of ${2 * delayMs} ms stays up, and both ends notice a cut`, (t) => {
    const { timeline, path, near, far } = linked({ delayMs });
    timeline.run(120_000);
    t.deepEqual([near.closed, far.closed], [[], []]);
    path.up = false;
    timeline.run(limitMs);
    t.deepEqual([near.closed, far.closed], [['it fell silent'], ['it fell silent']]);
  });
}

test('closing sends what is queued first', (t) => {
  const { timeline, near, far } = linked();
  near.link.send(Buffer.alloc(1_000_000), RELIABLE);
  near.link.close();
  timeline.run(1000);
  t.is(far.frames[0].length, 1_000_000);
  t.deepEqual(far.closed, ['the connection closed']);
});

test('a frame of another protocol version closes the link, and says so', (t) => {
  const { timeline, near, far } = linked();
  near.stream.write(Buffer.of(0x23, 0, 0));
  timeline.run(100);
  t.deepEqual(far.closed, ['it speaks protocol version 2, not 1']);
});
