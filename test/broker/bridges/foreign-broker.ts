import mqtt from 'mqtt-packet';
import { matches } from '../../../topics/filters.ts';

/**
 * Another product's broker, with persistent sessions and retained messages, and with the habits that a test gives it.
 * It takes any stream, so it serves the simulator and real sockets alike.
 */
export class ForeignBroker {
  /** What clients have published and it has taken. */
  received = [];
  connects = [];
  sessions = new Map();
  retained = new Map();
  /** The most messages that it has had unanswered from one connection. */
  mostUnanswered = 0;
  /** While set, all that is sent either way is lost. */
  silent = false;
  /** While set, it closes each new connection. */
  down = false;
  /** Gives the reason code for a message, or `close`. */
  judge = () => 0;
  /** Runs an answer. */
  pace = (answer) => answer();

  /** `bit` is what it does with the bridge bit: refuse, honour or ignore it. `rude` closes where it should refuse. */
  constructor({ v5 = true, bit = 'refuse', rude = false, properties = undefined } = {}) {
    Object.assign(this, { v5, bit, rude, properties });
  }

  get payloads() {
    return this.received.map(({ payload }) => payload.toString());
  }

  get unacknowledged() {
    return [...this.sessions.values()].reduce((sum, { queue }) => sum + queue.size, 0);
  }

  accept(stream) {
    if (this.down) return void stream.destroy();
    const link = { stream, unanswered: 0 };
    const parser = mqtt.parser().on('packet', (packet) => link.closed || this[packet.cmd]?.(link, packet));
    stream.on('data', (bytes) => this.silent || parser.parse(bytes));
    stream.on('close', () => this.#close(link));
  }

  dropAll() {
    for (const { link } of this.sessions.values()) if (link) this.#close(link);
  }

  /** As one of its own clients would. */
  emit(topic, payload, { qos = 1, retain = false, properties = undefined } = {}, from = undefined) {
    const packet = { cmd: 'publish', topic, payload: Buffer.from(payload), qos, retain, properties };
    if (retain && payload.length > 0) this.retained.set(topic, packet);
    else if (retain) this.retained.delete(topic);
    for (const session of this.sessions.values()) {
      const found = [...session.filters.values()].find((wanted) => matches(wanted.topic, topic));
      if (!found || (found.nl && session === from)) continue;
      this.#deliver(session, { ...packet, qos: Math.min(qos, found.qos), retain: retain && Boolean(found.rap) });
    }
  }

  connect(link, packet) {
    const { protocolVersion, bridgeMode, clientId } = packet;
    this.connects.push(packet);
    if ((protocolVersion === 5 && !this.v5) || (bridgeMode && this.bit === 'refuse')) {
      if (!this.rude) link.stream.write(Buffer.of(0x20, 2, 0, 1));
      return void this.#close(link);
    }
    const known = this.sessions.get(clientId);
    if (known?.link) this.#close(known.link);
    const session = known ?? { filters: new Map(), queue: new Map(), lastId: 0 };
    this.sessions.set(clientId, Object.assign(session, { link }));
    Object.assign(link, { session, protocolVersion, bridge: bridgeMode && this.bit === 'honour' });
    const { properties } = this;
    this.#send(link, { cmd: 'connack', sessionPresent: Boolean(known), returnCode: 0, reasonCode: 0, properties });
    for (const queued of session.queue.values()) this.#send(link, queued);
  }

  subscribe(link, { messageId, subscriptions: [wanted] }) {
    const { session, bridge } = link;
    const refused = wanted.topic.startsWith('secret');
    const replays = !refused && !(wanted.rh === 1 && session.filters.has(wanted.topic));
    if (!refused) session.filters.set(wanted.topic, bridge ? { ...wanted, nl: true, rap: true } : wanted);
    this.#send(link, { cmd: 'suback', messageId, granted: [refused ? 0x80 : wanted.qos] });
    for (const [topic, packet] of replays ? this.retained : []) {
      if (matches(wanted.topic, topic)) this.#deliver(session, { ...packet, qos: Math.min(packet.qos, wanted.qos) });
    }
  }

  unsubscribe(link, { messageId, unsubscriptions: [filter] }) {
    link.session.filters.delete(filter);
    this.#send(link, { cmd: 'unsuback', messageId, granted: [0] });
  }

  publish(link, packet) {
    const reasonCode = this.judge(packet);
    if (reasonCode === 'close') return void this.#close(link);
    if (reasonCode === 0) {
      this.received.push(packet);
      this.emit(packet.topic, packet.payload, packet, link.session);
    }
    if (packet.qos === 0) return;
    this.mostUnanswered = Math.max(this.mostUnanswered, ++link.unanswered);
    this.pace(() => {
      link.unanswered--;
      this.#send(link, { cmd: 'puback', messageId: packet.messageId, reasonCode });
    });
  }

  puback(link, { messageId }) {
    link.session.queue.delete(messageId);
  }

  pingreq(link) {
    this.#send(link, { cmd: 'pingresp' });
  }

  #deliver(session, packet) {
    const numbered = { ...packet, messageId: (session.lastId++ % 65_535) + 1 };
    if (packet.qos > 0) session.queue.set(numbered.messageId, numbered);
    if (session.link) this.#send(session.link, numbered);
  }

  #send({ stream, protocolVersion, closed }, packet) {
    if (!this.silent && !closed) stream.write(mqtt.generate(packet, { protocolVersion }));
  }

  #close(link) {
    if (link.closed) return;
    link.closed = true;
    if (link.session?.link === link) link.session.link = undefined;
    link.stream.end();
  }
}
