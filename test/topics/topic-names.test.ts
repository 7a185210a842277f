import test from 'ava';
import { TopicNames } from '../../topics/topic-names.ts';

test('a topic reads the same when it is known, and bytes that only look like it are refused', (t) => {
  const names = new TopicNames();
  const read = (bytes) => names.read(Buffer.concat([Buffer.of(0), bytes, Buffer.of(0)]), 1, 1 + bytes.length);
  for (const topic of [
    'a/b',
    'a/b',
    'a/b',
    'b/b',
    'kühl/1',
    'kühl/1',
    'kühl/1',
    'kÃ¼hl/1',
    '温度',
    'a/b',
    'x'.repeat(300),
  ]) {
    t.is(read(Buffer.from(topic)), topic);
    t.is(read(Buffer.from(topic)), topic);
    t.is(read(Buffer.from('kühl/1', 'latin1')), undefined);
  }
  for (const topic of ['', 'a/+', 'a/#', 'a\0']) t.is(read(Buffer.from(topic)), undefined);
});
