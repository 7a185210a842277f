import test from 'ava';
import { BufferFullError } from '../../client-jms-shim/index.ts';
import { numerals } from '../support/numbers.ts';
import { openSession, receiveTexts } from './clients.ts';
import { scriptedBroker } from './scripted-broker.ts';

/** A consumer whose buffer is full at its third message. */
async function smallConsumer(t) {
  const broker = await scriptedBroker(t);
  const opened = await openSession(t, broker, { receiveBufferBytes: 600 });
  const [consumer] = await Promise.all([opened.session.createConsumer('a'), broker.answerSubscribe(1)]);
  const deliver = async (count, qos) => {
    for (const payload of numerals(count)) {
      broker.send({ cmd: 'publish', topic: 'a', payload, qos, messageId: Number(payload) + 1 });
    }
    await broker.sync(opened.session);
    await broker.sync(opened.session);
  };
  const acknowledged = () => broker.received('puback').map(({ messageId }) => messageId);
  return { ...opened, broker, consumer, deliver, acknowledged };
}

test('a full consumer holds acknowledgements back, and sends them in order once it has room', async (t) => {
  const { broker, session, consumer, deliver, acknowledged, statuses, errors } = await smallConsumer(t);
  await deliver(6, 1);
  t.deepEqual(acknowledged(), [1, 2]);
  t.deepEqual(statuses, ['slow-consumer']);
  t.deepEqual(await receiveTexts(consumer, 6), numerals(6));
  await broker.sync(session);
  t.deepEqual(acknowledged(), [1, 2, 3, 4, 5, 6]);
  t.deepEqual(errors, []);
});

test('closing a full consumer frees the connection', async (t) => {
  const { broker, session, consumer, deliver, acknowledged } = await smallConsumer(t);
  await deliver(4, 1);
  await consumer.close();
  await broker.sync(session);
  t.deepEqual(acknowledged(), [1, 2, 3, 4]);
  t.like(broker.received('unsubscribe'), [{ unsubscriptions: ['a'] }]);
});

test('QoS 0 messages beyond the buffer are counted, and reported once', async (t) => {
  const { consumer, deliver, errors } = await smallConsumer(t);
  await deliver(10, 0);
  t.is(consumer.droppedMessages, 7);
  t.is(errors.length, 1);
  t.true(errors[0] instanceof BufferFullError);
  t.deepEqual(await receiveTexts(consumer, 3), numerals(3));
});

test('a broker that ignores Receive Maximum cannot fill the memory', async (t) => {
  const { broker, consumer, deliver, errors } = await smallConsumer(t);
  const { receiveMaximum } = broker.received('connect')[0].properties;
  await deliver(3 + receiveMaximum + 5, 1);
  t.is(consumer.droppedMessages, 5);
  t.true(errors[0] instanceof BufferFullError);
});

test("sends keep within the broker's Receive Maximum, and resolve on their acknowledgements", async (t) => {
  const broker = await scriptedBroker(t, { properties: { receiveMaximum: 2 } });
  const { session } = await openSession(t, broker);
  const producer = session.createProducer('a');
  const resolved = [];
  const sends = numerals(3).map((text) => producer.send(text).then(() => resolved.push(text)));
  await broker.sync(session);
  t.is(broker.received('publish').length, 2);
  t.deepEqual(resolved, []);
  for (const count of [1, 2, 3]) await broker.answerPublish(count);
  await Promise.all(sends);
  t.deepEqual(resolved, numerals(3));
});

test('a full send buffer refuses a message, and takes more once it has drained', async (t) => {
  const broker = await scriptedBroker(t);
  const { session } = await openSession(t, broker, { sendBufferBytes: 1000 });
  const producer = session.createProducer('a');
  const oversized = producer.send(new Uint8Array(2000));
  await t.throwsAsync(producer.send('x'), { instanceOf: BufferFullError });
  await Promise.all([oversized, broker.answerPublish(1)]);
  await t.notThrowsAsync(Promise.all([producer.send('x'), broker.answerPublish(2)]));
});
