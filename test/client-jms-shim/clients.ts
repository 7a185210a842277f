import { connectAsync } from 'mqtt';
import { connect } from '../../client-jms-shim/index.ts';

/** A connection and a session that close at teardown, with a record of what the connection reports. */
export async function openSession(t, broker, options = {}) {
  const errors = [];
  const statuses = [];
  const connection = await connect({
    address: broker.url,
    onError: (error) => errors.push(error),
    onStatus: (status) => statuses.push(status.type),
    ...options,
  });
  t.teardown(() => connection.close());
  return { connection, session: connection.createSession(), errors, statuses };
}

export async function plainClient(t, broker, protocolVersion) {
  const client = await connectAsync(broker.url, { protocolVersion, reconnectPeriod: 0 });
  t.teardown(() => client.endAsync(true));
  return client;
}

export async function receiveTexts(consumer, count) {
  const texts = [];
  while (texts.length < count) texts.push((await consumer.receive(10_000)).text);
  return texts;
}
