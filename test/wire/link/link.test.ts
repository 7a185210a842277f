import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { deflateRawSync } from 'node:zlib';
import test from 'ava';
import { systemClock } from '../../../wire/clock.ts';
import { CONTROL, encodeControl, FLEETING, RELIABLE } from '../../../wire/link/frames.ts';
import { Link } from '../../../wire/link/link.ts';
import { streamPair } from '../../simulator/streams.ts';
import { Process, Timeline } from '../../simulator/time.ts';
import { numerals } from '../../support/numbers.ts';
import { noise, telemetry } from '../../support/telemetry.ts';

/** 50 kbit/s. */
const SLOW = { bytesPerMs: 6.25 };

function linked({ delayMs = 5, bytesPerMs = Number.POSITIVE_INFINITY } = {}) {
  const timeline = new Timeline();
  const path = { up: true, delayMs: () => delayMs, open: () => path.up, bytesPerMs, carried() {} };
  const sides = [1, 2].map(() => ({ process: new Process(timeline), path }));
  const [near, far] = streamPair(timeline, ...sides).map((stream) => {
    const end = { stream, process: stream.process, frames: [], closed: [], retractions: 0 };
    const listener = {
      frame: (frame) => end.frames.push(frame),
      retracted: () => end.retractions++,
      closed: (reason) => end.closed.push(reason),
    };
    return Object.assign(end, { link: new Link(end.process, stream, listener) });
  });
  /** Gives how long it took for `condition` to hold. */
  function until(condition, limitMs = 200_000) {
    const startMs = timeline.nowMs;
    while (!condition()) {
      if (timeline.nowMs - startMs > limitMs) throw new Error(`waited in vain for ${condition}`);
      timeline.run(50);
    }
    return timeline.nowMs - startMs;
  }
  return { timeline, path, near, far, until };
}

/** Like parcels, these frames do not start with a brace. */
const READINGS = telemetry(2500).map((text) => Buffer.from(`+${text}`));
const READINGS_BYTES = Buffer.concat(READINGS).length;

function sendAll({ link }, frames, flow = 'origin') {
  for (const frame of frames) link.send(frame, RELIABLE, flow);
}

const same = (frames, others) =>
  frames.length === others.length && frames.every((frame, index) => frame.equals(others[index]));

test('on a link of 50 kbit/s a control frame overtakes a backlog, and neither end gives up', (t) => {
  const { timeline, near, far } = linked(SLOW);
  const backlog = noise(500_000);
  near.link.send(backlog, RELIABLE, 'origin');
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

for (const [kind, name] of [
  [RELIABLE, 'reliable'],
  [FLEETING, 'fleeting'],
]) {
  test(`a ${name} frame of 16 MB delays no small frame of another flow, but those of its own`, (t) => {
    const { timeline, near, far, until } = linked(SLOW);
    near.link.send(noise(16_000_000), kind, 'large');
    near.link.send(Buffer.from('behind'), kind, 'large');
    for (const number of numerals(40)) {
      timeline.run(3000);
      near.link.send(Buffer.from(number), number % 2 ? RELIABLE : FLEETING, 'small');
      t.true(until(() => far.frames.length > Number(number)) <= 1500);
    }
    t.deepEqual(far.frames.map(String), numerals(40));
    t.deepEqual([near.closed, far.closed], [[], []]);
  });
}

test('a frame is confirmed when it has arrived, whatever other flows still send', (t) => {
  const { near, far, until } = linked(SLOW);
  const confirmed = [];
  near.link.sendConfirmed(noise(50_000), () => confirmed.push(['large', far.frames.length]), 'a');
  near.link.sendConfirmed(noise(50), () => confirmed.push(['small', far.frames.length]), 'b');
  until(() => confirmed.length === 2);
  t.deepEqual(confirmed, [
    ['small', 1],
    ['large', 2],
  ]);
});

test('a link knows for how long a reliable frame of each flow has been arriving', (t) => {
  const { timeline, near, far, until } = linked(SLOW);
  const arrivingS = () => ['a', 'b', 'c'].map((flow) => Math.round(far.link.arrivingMsOf(flow) / 10_000) * 10);
  near.link.send(noise(200_000), RELIABLE, 'a');
  timeline.run(10_000);
  near.link.send(noise(200_000, 2), RELIABLE, 'b');
  near.link.send(noise(200_000, 3), FLEETING, 'c');
  timeline.run(10_000);
  t.deepEqual(arrivingS(), [20, 10, 0]);
  t.true(near.link.busy && far.link.busy);
  until(() => far.frames.length === 3);
  t.deepEqual(arrivingS(), [0, 0, 0]);
  t.false(near.link.busy || far.link.busy);
});

test('a path with a round trip of 1.5 s is kept nearly full', (t) => {
  const { near, far, until } = linked({ ...SLOW, delayMs: 750 });
  sendAll(near, [noise(500_000)]);
  t.true(until(() => far.frames.length > 0) < 1.3 * 80_000);
});

/** Sends an alarm every 100 ms beside a flood, and gives the slowest and the share of the path that the flood got. */
function besideFlood(delayMs) {
  const { timeline, path, near, far } = linked({ bytesPerMs: 500 });
  path.delayMs = () => delayMs(timeline.nowMs);
  timeline.run(2000);
  near.link.keepQueueShort();
  sendAll(near, Array(250).fill(noise(50_000)), 'flood');
  timeline.run(5000);
  const [startMs, startBytes] = [timeline.nowMs, near.link.bytesSent];
  let slowestMs = 0;
  far.link.listener.frame = (frame) => {
    if (frame.length < 100) slowestMs = Math.max(slowestMs, timeline.nowMs - Number(frame));
  };
  for (let alarm = 0; alarm < 150; alarm++) {
    near.link.send(Buffer.from(`${timeline.nowMs}`), RELIABLE, 'alarm');
    timeline.run(100);
  }
  return { slowestMs, share: (near.link.bytesSent - startBytes) / (timeline.nowMs - startMs) / path.bytesPerMs };
}

test('with its queue kept short, a full path delays an alarm by little', (t) => {
  const { slowestMs, share } = besideFlood(() => 10);
  t.true(slowestMs > 10 && slowestMs < 50, `${slowestMs} ms`);
  t.true(share > 0.95, `${share}`);
});

for (const [what, delayMs] of Object.entries({
  jitter: (nowMs) => 10 + ((Math.floor(nowMs) * 7919) % 50),
  'a longer route': (nowMs) => (nowMs < 10_000 ? 10 : 80),
  "another's queue": (nowMs) => 10 + (nowMs % 8000) / 100,
})) {
  test(`a link that keeps its queue short does not take ${what} for it`, (t) => {
    const { share } = besideFlood(delayMs);
    t.true(share > 0.7, `${share}`);
  });
}

test('a busy link adds less than four bytes to a frame', (t) => {
  const { near, far, until } = linked();
  for (const [index, frame] of READINGS.entries()) near.link.send(frame, RELIABLE, `origin ${index % 300}`);
  until(() => far.frames.length === READINGS.length);
  t.is(near.link.bytesSaved, 0);
  t.true(near.link.bytesSent - READINGS_BYTES < 4 * READINGS.length);
});

for (const [shape, frames] of [
  ['small frames', READINGS],
  ['one large frame', [Buffer.concat(READINGS)]],
  ['a frame of zeros', [Buffer.alloc(READINGS_BYTES)]],
]) {
  test(`a backlog of ${shape} is compressed on a slow path`, (t) => {
    const { near, far, until } = linked(SLOW);
    sendAll(near, frames);
    t.is(near.link.queuedBytes, READINGS_BYTES);
    t.true(until(() => far.frames.length === frames.length) < 20_000);
    t.true(same(far.frames, frames));
    const { queuedBytes, bytesSent, bytesSaved } = near.link;
    t.is(queuedBytes, 0);
    t.true(bytesSent < READINGS_BYTES / 4);
    t.is(Math.round((10 * (bytesSent + bytesSaved)) / READINGS_BYTES), 10);
  });
}

for (const [situation, path, busy] of [
  ['a window is opening on a long, fast path', { delayMs: 300 }],
  ['a path of 100 Mbit/s is full', { bytesPerMs: 12_500 }],
  ['the sender is busy', {}, 'near'],
  ['the receiver is busy', {}, 'far'],
]) {
  test(`nothing is compressed while ${situation}`, (t) => {
    const { timeline, until, ...ends } = linked(path);
    timeline.run(100);
    if (busy) new Process(timeline).every(161, () => ends[busy].process.pause(160));
    timeline.run(1000);
    sendAll(ends.near, Array(20).fill(Buffer.concat(READINGS)));
    until(() => ends.far.frames.length === 20);
    t.is(ends.near.link.bytesSaved, 0);
  });
}

test('compression ends with the backlog, and with the slowness of the path', (t) => {
  const { timeline, path, near, far, until } = linked(SLOW);
  sendAll(near, READINGS);
  until(() => far.frames.length === READINGS.length);
  const { bytesSaved } = near.link;
  for (const frame of READINGS.slice(0, 100)) {
    sendAll(near, [frame]);
    timeline.run(100);
  }
  path.bytesPerMs = Number.POSITIVE_INFINITY;
  timeline.run(10_000);
  sendAll(near, READINGS);
  until(() => far.frames.length === 2 * READINGS.length + 100);
  t.is(near.link.bytesSaved, bytesSaved);
});

test('compression rests after data that does not shrink, and then goes on', (t) => {
  const { near, far, until } = linked(SLOW);
  const frames = [noise(30_000), ...READINGS];
  sendAll(near, frames);
  until(() => near.link.queuedBytes < READINGS_BYTES - 1000);
  t.is(near.link.bytesSaved, 0);
  until(() => far.frames.length === frames.length);
  t.true(same(far.frames, frames));
  t.true(near.link.bytesSaved > 0.7 * READINGS_BYTES);
});

test('what may hold a secret is never compressed, and keeps its place among data that is', (t) => {
  const { near, far, until } = linked(SLOW);
  let wire = '';
  far.stream.on('data', (bytes) => {
    wire += bytes.toString('latin1');
  });
  sendAll(near, READINGS.slice(0, 500));
  until(() => near.link.bytesSaved > 0);
  const secret = 'secret '.repeat(20);
  const page = encodeControl({ secret });
  near.link.send(Buffer.from(`+${secret}`), CONTROL, 'origin');
  near.link.send(Buffer.from(`+${secret}`), RELIABLE);
  sendAll(near, [page, ...READINGS.slice(0, 500)]);
  until(() => far.frames.length === 1003);
  t.true(far.frames.at(-501).equals(page));
  // The end of a chunk may cut a word in two.
  t.true(wire.split('secret ').length > 3 * 19);
});

for (const [fault, block, reason] of [
  ['is not deflate', Buffer.from('nonsense'), /damaged/],
  ['is empty', Buffer.alloc(0), /damaged/],
  ['expands a thousandfold', deflateRawSync(Buffer.alloc(30_000, 0x17)), /expands too far/],
  ['is too long', deflateRawSync(Buffer.concat(READINGS.slice(0, 200))), /expands too far/],
  ['holds a signal', deflateRawSync(Buffer.of(0x1e, 0, 0)), /more than data/],
  ['ends within a chunk', deflateRawSync(Buffer.of(0x17, 0, 9, 1)), /past the end/],
]) {
  test(`a compressed block that ${fault} closes the link`, (t) => {
    const { timeline, near, far } = linked();
    near.stream.write(Buffer.concat([Buffer.of(0x1f, block.length >> 8, block.length & 255), block]));
    timeline.run(100);
    t.regex(far.closed[0], reason);
    t.deepEqual(far.frames, []);
  });
}

for (const [nearBytes, farBytes] of [
  [0, 0],
  [200_000, 0],
  [0, 200_000],
  [100_000, 200_000],
]) {
  test(`a retracted slow link carries ${nearBytes} bytes there and ${farBytes} back, and then closes`, (t) => {
    const { timeline, near, far, until } = linked(SLOW);
    const [there, back] = [nearBytes, farBytes].map((bytes) => (bytes > 0 ? [noise(bytes)] : []));
    let confirmed = 0;
    for (const frame of there) near.link.sendConfirmed(frame, () => confirmed++);
    for (const frame of back) far.link.sendConfirmed(frame, () => confirmed++);
    timeline.run(2000);
    near.link.retract();
    t.false(near.link.send(Buffer.from('late'), RELIABLE));
    t.true(until(() => far.retractions > 0) <= 1500);
    t.false(far.link.open || far.link.send(Buffer.from('late'), RELIABLE));
    until(() => near.closed.length > 0 && far.closed.length > 0);
    t.true(same(far.frames, there) && same(near.frames, back));
    t.is(confirmed, there.length + back.length);
    t.deepEqual([near.retractions, far.retractions], [0, 1]);
    t.deepEqual([near.closed, far.closed], [['the connection closed'], ['the connection closed']]);
  });
}

test('over real sockets, the end that retracts and has nothing to send still gets all of the backlog', async (t) => {
  const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
  t.teardown(() => server.close());
  await once(server, 'listening');
  const dialled = connect({ host: '127.0.0.1', port: server.address().port, noDelay: true });
  const sockets = [dialled, ...(await once(server, 'connection'))];
  const frames = [];
  const [near, far] = sockets.map(
    (socket) => new Link(systemClock, socket, { frame: (frame) => frames.push(frame), closed() {} }),
  );
  sendAll({ link: far }, READINGS);
  near.retract();
  await Promise.all(sockets.map((socket) => once(socket, 'close')));
  t.true(same(frames, READINGS));
});

test('both ends may retract at once', (t) => {
  const { near, far, until } = linked(SLOW);
  for (const end of [near, far]) {
    sendAll(end, READINGS);
    end.link.retract();
  }
  until(() => near.closed.length > 0 && far.closed.length > 0);
  t.true(same(near.frames, READINGS) && same(far.frames, READINGS));
});

test('a retracted link still notices a cut', (t) => {
  const { timeline, path, near, far } = linked(SLOW);
  sendAll(far, [noise(500_000)]);
  near.link.retract();
  timeline.run(20_000);
  path.up = false;
  timeline.run(10_000);
  t.deepEqual([near.closed, far.closed], [['it fell silent'], ['it fell silent']]);
});

test('closing waits for the other end, but not for long, even if the link was retracted before', (t) => {
  const { timeline, near, far, until } = linked(SLOW);
  sendAll(far, [noise(20_000), noise(500_000)]);
  near.link.retract();
  timeline.run(1000);
  near.link.close();
  t.true(until(() => near.closed.length > 0) <= 5500);
  t.deepEqual([near.frames.length, near.closed], [1, ['it took too long to finish']]);
});
