import { RawClient } from '../support/mqtt.ts';
import { Referee } from './referee.ts';

/** The payload that is sent last along a path, to prove that nothing else is on its way. */
export const MARKER = 'marker';

export const texts = (messages) => messages.map(({ text }) => text);
export const names = (messages) => messages.map(({ name }) => name);
export const numbered = (count) => Array.from({ length: count }, (_, index) => `${index}`);

/** The return code of 3.1.1, or the reason code of 5.0. */
export const codeOf = (packet) => packet.reasonCode ?? packet.returnCode;

/**
 * A client that does nothing unless told to. Its methods take topics and filters without the case's prefix, and the
 * messages it gives have that short `name` and their payload as `text`. `send` takes packets as they are.
 */
export class Client extends RawClient {
  #referee;
  #topic;
  #lastPacketId = 0;

  constructor(socket, version, { broker, topic, clientId }) {
    super(socket, version);
    this.broker = broker;
    this.clientId = clientId;
    this.#topic = topic;
    this.#referee = new Referee(version);
  }

  get breaches() {
    return this.#referee.breaches;
  }

  hear(packet) {
    this.#referee.check(packet);
    if (packet.cmd === 'publish') {
      packet.name = this.#referee.topicOf(packet).replace(this.#topic(''), '');
      packet.text = packet.payload.toString();
    }
    super.hear(packet);
  }

  connectPacket({ will, ...fields } = {}) {
    this.#referee.asked = fields.properties ?? {};
    return {
      cmd: 'connect',
      protocolId: this.version === 3 ? 'MQIsdp' : 'MQTT',
      protocolVersion: this.version,
      clientId: this.clientId,
      ...(will && { will: { ...will, topic: this.#topic(will.topic) } }),
      ...fields,
    };
  }

  publishPacket(name, payload, fields = {}) {
    return { cmd: 'publish', topic: this.#topic(name), payload, qos: 1, messageId: ++this.#lastPacketId, ...fields };
  }

  /** Takes pairs of a filter and a QoS. */
  subscribePacket(...requests) {
    const subscriptions = requests.map(([filter, qos, options]) => ({ topic: this.#topic(filter), qos, ...options }));
    return { cmd: 'subscribe', messageId: ++this.#lastPacketId, subscriptions };
  }

  async accepted() {
    this.connack = await this.next();
    if (codeOf(this.connack) !== 0) throw new Error(`CONNECT was refused with 0x${codeOf(this.connack).toString(16)}`);
  }

  /** Sends a packet, and gives the answer of that type, which must bear the same packet id. */
  async ask(packet, cmd) {
    this.send(packet);
    const answer = await this.next(cmd);
    if (answer.messageId !== packet.messageId)
      throw new Error(`${cmd} has id ${answer.messageId} for ${packet.messageId}`);
    return answer;
  }

  /** Goes through the whole flow, at QoS 1 unless told otherwise, and gives PUBACK or PUBREC. */
  async publish(name, payload, fields) {
    const packet = this.publishPacket(name, payload, fields);
    if (packet.qos === 0) return this.send(packet);
    const answer = await this.ask(packet, packet.qos === 1 ? 'puback' : 'pubrec');
    if (packet.qos === 2 && !(answer.reasonCode >= 0x80)) await this.release(packet);
    return answer;
  }

  /** Sends pairs of a topic and a payload in one write, and then finishes their flows. */
  async burst(messages, fields) {
    const packets = messages.map(([name, payload]) => this.publishPacket(name, payload, fields));
    const { qos } = packets[0];
    this.send(...packets);
    if (qos > 0) for (const _ of packets) await this.next(qos === 1 ? 'puback' : 'pubrec');
    if (qos < 2) return;
    this.send(...packets.map(({ messageId }) => ({ cmd: 'pubrel', messageId })));
    for (const _ of packets) await this.next('pubcomp');
  }

  release({ messageId }) {
    return this.ask({ cmd: 'pubrel', messageId }, 'pubcomp');
  }

  async subscribe(filter, qos = 1, { id, ...options } = {}) {
    const packet = { ...this.subscribePacket([filter, qos, options]), properties: { subscriptionIdentifier: id } };
    return (await this.ask(packet, 'suback')).granted[0];
  }

  unsubscribe(...filters) {
    const unsubscriptions = filters.map(this.#topic);
    return this.ask({ cmd: 'unsubscribe', messageId: ++this.#lastPacketId, unsubscriptions }, 'unsuback');
  }

  /** The next message, left unacknowledged. */
  message() {
    return this.next('publish');
  }

  async messages(count) {
    const messages = [];
    while (messages.length < count) messages.push(await this.message());
    return messages;
  }

  async acknowledge({ qos, messageId }) {
    if (qos === 2) await this.ask({ cmd: 'pubrec', messageId }, 'pubrel');
    if (qos > 0) this.send({ cmd: qos === 1 ? 'puback' : 'pubcomp', messageId });
  }

  /** The next message, acknowledged. */
  async receive() {
    const message = await this.message();
    await this.acknowledge(message);
    return message;
  }

  async receiveMany(count) {
    const messages = [];
    while (messages.length < count) messages.push(await this.receive());
    return messages;
  }

  /** The messages that come before the marker. */
  async receiveUntilMarker() {
    const messages = [await this.receive()];
    while (messages.at(-1).text !== MARKER) messages.push(await this.receive());
    return messages.slice(0, -1);
  }

  disconnect(fields = {}) {
    this.send({ cmd: 'disconnect', ...fields });
    return this.farewell();
  }

  /** Closes without DISCONNECT. */
  hangUp() {
    this.socket.end();
    return this.farewell();
  }
}
