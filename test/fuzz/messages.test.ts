import assert from 'node:assert/strict';
import test from 'ava';
import { eachMessage, Message, NO_PICKS } from '../../broker/message.ts';
import { decodeParcel, encodeParcel } from '../../broker/routing/streams/parcel.ts';
import { TopicNames } from '../../topics/topic-names.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { mutateBytes, randomBytes } from './mutations.ts';
import { fuzz, tolerating } from './runs.ts';

function someMessage(random) {
  const message = Message.of(random.pick(['a', 'a/å']), randomBytes(random, 8), Buffer.of(1, 1));
  if (random.chance(0.5)) return message.encode(random.integer(0, 2));
  const picks = random.pick([NO_PICKS, [{ share: '$share/g/a', cluster: 'b', broker: 'b1' }]]);
  return Object.assign(message, { retain: true, stamp: 2 ** 41, expiresAtMs: 2 ** 40, picks }).encode(1);
}

function someParcel(random) {
  const stops = ['b', 'c'].map((cluster) => ({ cluster, span: 0, first: 300, doubtful: 1, newestSerial: 2 }));
  const run = () => ({ stops, count: 2, messages: Buffer.concat([someMessage(random), someMessage(random)]) });
  const origin = { stream: 's', origin: 'o', originCluster: 'a', originSerial: 1, sentAtMs: 2 ** 40 };
  return encodeParcel({ ...origin, reliable: random.chance(0.5), fanOut: 3, detoursLeft: 2, runs: [run(), run()] });
}

const contentOf = ({ buffer, topic, qos, retain, picks, propertiesStart, end }) => [
  { topic, qos, retain, picks },
  buffer.toString('hex', propertiesStart, end),
];

test('a damaged parcel is refused, or it and its messages read the same when they are passed on', (t) => {
  const names = new TopicNames();
  function passOn(frame) {
    const parcel = decodeParcel(frame);
    const written = encodeParcel(parcel);
    for (const { messages, count } of parcel.runs) {
      let found = 0;
      for (const message of eachMessage(messages, names)) {
        const copy = message.encode();
        assert.deepEqual(contentOf(readAgain(() => new Message().read(copy, 0, names))), contentOf(message));
        found++;
      }
      assert.equal(found, count);
    }
    assert.equal(readAgain(() => decodeParcel(written)).runs.length, parcel.runs.length);
  }
  fuzz(t, 5, (random) => {
    for (let round = 0; round < 2000; round++) {
      const frame = random.chance(0.1) ? randomBytes(random) : mutateBytes(random, someParcel(random));
      tolerating([MalformedError], frame, () => passOn(frame));
    }
  });
});

/** A broker has to be able to read what it wrote itself. */
function readAgain(read) {
  try {
    return read();
  } catch (cause) {
    throw new Error(`what was written cannot be read: ${cause.message}`, { cause });
  }
}
