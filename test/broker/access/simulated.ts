import { setImmediate as nextTurn } from 'node:timers/promises';
import mqtt from 'mqtt-packet';

export const change = (host, action, ...details) => host.process.run(() => action(host.broker.access, ...details));

/** A connection that has had its CONNACK. The hash is of the one kind that needs no other thread. */
export async function logIn(world, host, username, more = {}) {
  const client = { packets: [], closed: false };
  const stream = host.connect(world.process);
  const send = (packet) => stream.write(mqtt.generate(packet, { protocolVersion: 5 }));
  const parser = mqtt.parser({ protocolVersion: 5 }).on('packet', (packet) => {
    client.packets.push(packet);
    if (packet.cmd === 'publish' && packet.qos) send({ cmd: 'puback', messageId: packet.messageId });
  });
  stream.on('data', (bytes) => parser.parse(bytes)).on('close', () => Object.assign(client, { closed: true }));
  send({ cmd: 'connect', protocolVersion: 5, clientId: '', keepalive: 0, username, password: 'pä ss', ...more });
  world.run(10);
  await nextTurn();
  world.until(() => client.packets.length > 0 || client.closed, 'CONNACK');
  const say = (packet) => {
    send(packet);
    world.run(500);
  };
  return Object.assign(client, {
    code: client.packets[0]?.reasonCode,
    say,
    subscribe: (topic) => say({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos: 1 }] }),
    publish: (topic, qos = 1) => say({ cmd: 'publish', messageId: 1, topic, qos, payload: '' }),
    topics: () => client.packets.filter(({ cmd }) => cmd === 'publish').map(({ topic }) => topic),
  });
}
