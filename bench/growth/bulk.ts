// Publishing and receiving a fixed number of messages, each of which begins with its number.
import packets from 'mqtt-packet';
import { until } from '../../test/support/wait.ts';
import { LoadClient } from '../load/client.ts';
import { withScope } from '../scope.ts';

export const PATIENCE_MS = 600_000;
const AHEAD = 1000;

/** At QoS 1. `describe` gives the `number`, the `topic` and any other fields of each in turn. */
export function publishMany({ mqttPort }, count, payloadBytes, describe) {
  return withScope(async (scope) => {
    const publisher = await LoadClient.connect(scope, mqttPort);
    const payload = Buffer.alloc(payloadBytes);
    let sent = 0;
    publisher.onRead = () => {
      const burst = [];
      for (; sent < Math.min(count, publisher.acknowledged + AHEAD); sent++) {
        const { number, ...fields } = describe(sent);
        payload.writeUInt32BE(number);
        burst.push(packets.generate({ cmd: 'publish', qos: 1, messageId: (sent % AHEAD) + 1, payload, ...fields }));
      }
      publisher.socket.write(Buffer.concat(burst));
    };
    publisher.onRead();
    await finish(publisher, () => publisher.acknowledged === count, 'the acknowledgements');
  });
}

/** Subscribes to a filter, or resumes a `session`. `isDue` gets each message's number, and how many came before it. */
export function receiveMany({ mqttPort }, count, { filter, session }, isDue) {
  return withScope(async (scope) => {
    // A session's messages may come in the same read as CONNACK, so it listens before it connects.
    const subscriber = new LoadClient(mqttPort, 4);
    scope.teardown(() => subscriber.socket.destroy());
    let received = 0;
    subscriber.onMessage = (buffer, start) => {
      const number = buffer.readUInt32BE(start);
      if (!isDue(number, received++)) subscriber.failure ??= `message ${number} came twice or out of order`;
    };
    await subscriber.request({ cmd: 'connect', clientId: '', keepalive: 0, ...session }, 'connack');
    if (filter) await subscriber.subscribe([filter], 1);
    await finish(subscriber, () => received === count, `${count} messages`);
  });
}

async function finish(client, condition, awaited) {
  await until(() => client.failure || condition(), awaited, PATIENCE_MS);
  if (client.failure) throw new Error(client.failure);
}
