import test from 'ava';
import { ByteReader, ByteWriter, MalformedError } from '../../../wire/bytes.ts';
import { MAX_FLOWS } from '../../../wire/link/flows.ts';
import { FLEETING, FrameAssembler, FrameQueue, RELIABLE } from '../../../wire/link/frames.ts';
import { numbers } from '../../support/numbers.ts';

const DATAGRAM_BYTES = 1400;
const FIRST_RELIABLE = 0x16;
const MEGABYTE = Buffer.alloc(2 ** 20);

/** Gives the frames that the next datagrams complete. */
function carry(queue, assembler, datagrams = Number.POSITIVE_INFINITY) {
  const frames = [];
  for (let count = 0; count < datagrams && queue.bytes > 0; count++) {
    const out = new ByteWriter();
    queue.drainInto(out, DATAGRAM_BYTES);
    if (out.length > DATAGRAM_BYTES) throw new Error(`a datagram has ${out.length} bytes`);
    for (const chunks = new ByteReader(out.take()); !chunks.done; ) {
      frames.push(assembler.add(chunks.byte(), chunks.bytes(chunks.uint16())));
    }
  }
  return frames.filter(Boolean);
}

test('kinds share by bytes, and so do the flows of a kind, whatever the size of their frames', (t) => {
  const queue = new FrameQueue();
  const lines = [
    [RELIABLE, 50],
    [RELIABLE, 20_000],
    [FLEETING, 300],
  ];
  for (const [index, [kind, bytes]] of lines.entries()) {
    for (const _ of numbers(1_000_000 / bytes)) queue.push(Buffer.alloc(bytes, index), kind, `flow ${index}`);
  }
  const carried = [0, 0, 0];
  for (const frame of carry(queue, new FrameAssembler(), 1100)) carried[frame[0]] += frame.length;
  t.deepEqual(
    carried.map((bytes) => Math.round((10 * bytes) / carried[2])),
    [5, 5, 10],
  );
});

test('a flood at the limit of the queue drops only its own frames', (t) => {
  const queue = new FrameQueue();
  const taken = numbers(100).filter(() => queue.push(MEGABYTE, FLEETING, 'flood'));
  t.is(taken.length, 64);
  t.false(queue.push(Buffer.of(1), FLEETING, 'flood'));
  t.true(numbers(1000).every((number) => queue.push(Buffer.alloc(200), FLEETING, `flow ${number % 10}`)));
  t.is(carry(queue, new FrameAssembler(), 200).length, 1000);
});

test('many floods together are bounded too', (t) => {
  const queue = new FrameQueue();
  const frame = MEGABYTE.subarray(0, 4096);
  for (const number of numbers(50_000)) queue.push(frame, RELIABLE, `flow ${number % 16_000}`);
  t.true(queue.bytes <= 80 * 2 ** 20);
});

test('the number of waiting flows is bounded, and idle ones are forgotten', (t) => {
  const [queue, assembler] = [new FrameQueue(), new FrameAssembler()];
  for (const round of [1, 2]) {
    const taken = numbers(MAX_FLOWS + 10).filter((number) =>
      queue.push(Buffer.of(1, 2), RELIABLE, `${round} ${number}`),
    );
    t.is(taken.length, MAX_FLOWS);
    t.is(carry(queue, assembler).length, MAX_FLOWS);
  }
});

test('hundreds of frames may be unfinished at once, while flows come and go', (t) => {
  const [queue, assembler] = [new FrameQueue(), new FrameAssembler()];
  const frames = numbers(400).map((number) => Buffer.alloc(17_000 + 10 * number, `${number} `));
  const arrived = frames.flatMap((frame, number) => {
    queue.push(frame, RELIABLE, `flow ${number}`);
    return carry(queue, assembler, 4);
  });
  arrived.push(...carry(queue, assembler));
  arrived.sort((a, b) => a.length - b.length);
  t.true(frames.every((frame, number) => frame.equals(arrived[number])));
});

test('after chunks were lost, the rest of their frames is passed over', (t) => {
  const [queue, assembler] = [new FrameQueue(), new FrameAssembler()];
  for (const flow of 'ab') for (const bytes of [40_000, 5000]) queue.push(Buffer.alloc(bytes, flow), RELIABLE, flow);
  carry(queue, assembler, 20);
  carry(queue, new FrameAssembler(), 1);
  assembler.reset();
  t.deepEqual(carry(queue, assembler).map(String), ['a'.repeat(5000), 'b'.repeat(5000)]);
});

test('a receiver refuses more unfinished frames than a sender can have', (t) => {
  const refusal = { instanceOf: MalformedError, message: 'too many frames are unfinished' };
  t.throws(() => new FrameAssembler().add(FIRST_RELIABLE, Buffer.of(0x80, 0x80, 1, 0, 0, 1)), refusal);
  const assembler = new FrameAssembler();
  const chunk = Buffer.alloc(3 + 8 * 2 ** 20);
  for (const number of numbers(42)) assembler.add(FIRST_RELIABLE, chunk.fill(number, 0, 1));
  t.throws(() => assembler.add(FIRST_RELIABLE, Buffer.of(42, 0, 0, 1)), refusal);
});

test('a queue gives up the frames that it has not begun, and finishes the others', (t) => {
  const [queue, assembler] = [new FrameQueue(), new FrameAssembler()];
  const push = (letter, flow) => queue.push(Buffer.alloc(20_000, letter), RELIABLE, flow);
  const letters = (frames) => frames.map((frame) => frame.toString('latin1', 19_999)).join('');
  for (const [letter, flow] of ['a1', 'b1', 'c2', 'd3', 'e3', 'f1']) push(letter, flow);
  carry(queue, assembler, 14);
  const taken = [];
  queue.takeUnsent((frame) => taken.push(frame));
  t.is(letters(taken), 'debf');
  for (const [letter, flow] of ['g1', 'h4']) push(letter, flow);
  const finished = letters(carry(queue, assembler));
  t.is([...finished].sort().join(''), 'acgh');
  t.regex(finished, /a.*g/);
  t.is(queue.bytes, 0);
});
