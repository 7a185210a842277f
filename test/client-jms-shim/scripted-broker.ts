import { once } from 'node:events';
import { createServer } from 'node:net';
import { generate, parser } from 'mqtt-packet';
import { LOOPBACK } from '../../wire/net/address.ts';
import { until } from '../support/wait.ts';

const MQTT_5 = { protocolVersion: 5 };

/** A broker that answers only CONNECT and PINGREQ, so a test decides what is acknowledged, refused or left waiting. */
export async function scriptedBroker(t, connack = {}) {
  const packets = [];
  const sockets = [];
  const answers = new Map();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.push(socket);
    const reader = parser(MQTT_5).on('packet', (packet) => {
      packets.push(packet);
      const answer = (reply) => socket.write(generate(reply, MQTT_5));
      answers.set(packet, answer);
      if (packet.cmd === 'connect' && broker.connack) answer({ cmd: 'connack', reasonCode: 0, ...broker.connack });
      if (packet.cmd === 'pingreq' && !broker.silent) answer({ cmd: 'pingresp' });
      if (packet.cmd === 'disconnect' && !broker.silent) socket.end();
    });
    socket.on('data', (bytes) => reader.parse(bytes)).on('error', () => {});
  }).listen(0, LOOPBACK);
  await once(server, 'listening');
  t.teardown(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });

  const broker = {
    url: `mqtt://${LOOPBACK}:${server.address().port}`,
    /** With `null`, CONNECT is not answered either. */
    connack,
    /** With this, it does not answer PINGREQ, or close after DISCONNECT. */
    silent: false,
    /** On the latest connection. */
    send: (packet) => sockets.at(-1).write(generate(packet, MQTT_5)),
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    received: (cmd) => packets.filter((packet) => packet.cmd === cmd),
    /** Waits for a packet of one kind, counting from 1 over all connections. */
    async nth(cmd, count) {
      await until(() => broker.received(cmd).length >= count, `${cmd} number ${count}`);
      return broker.received(cmd)[count - 1];
    },
    async answerSubscribe(count, code = 1) {
      const packet = await broker.nth('subscribe', count);
      answers.get(packet)({ cmd: 'suback', messageId: packet.messageId, granted: [code] });
    },
    async answerPublish(count, reasonCode = 0) {
      const packet = await broker.nth('publish', count);
      answers.get(packet)({ cmd: 'puback', messageId: packet.messageId, reasonCode });
    },
  };
  return broker;
}
