import { randomBytes } from 'node:crypto';
import packets from 'mqtt-packet';
import { endOfHeader } from './in-place.ts';

const PACKET_IDS = 65_535;
const MAX_SPARE_SLOTS = 28_000;

/** One publisher that keeps a fixed number of messages ahead of its slowest subscriber. Each checks their numbers. */
export class Flow {
  sent = 0;
  /** While this is set, a lone message's time to its subscriber is added to it. */
  latenciesMs;
  #running = false;
  #disorder;
  #sentAtMs = 0;
  #received;
  /** The packets are made once, and numbered anew each time round. */
  #ring;
  #slots = [];

  constructor(
    private readonly publisher,
    private readonly subscribers,
    topics,
    private readonly load,
  ) {
    this.#ring = this.#prepare(topics);
    this.#received = subscribers.map(() => 0);
    publisher.onRead = () => this.#fill();
    subscribers.forEach((subscriber, index) => {
      subscriber.onMessage = (buffer, start, end, qos) => this.#check(index, buffer, start, end, qos);
      subscriber.onRead = () => this.#fill();
    });
  }

  get deliveries() {
    return this.#received.reduce((sum, count) => sum + count);
  }

  /** How many messages every subscriber has, and the publisher has had acknowledged. */
  get completed() {
    return Math.min(this.load.qos > 0 ? this.publisher.acknowledged : this.sent, ...this.#received);
  }

  get failure() {
    return this.#disorder ?? [this.publisher, ...this.subscribers].find((client) => client.failure)?.failure;
  }

  start() {
    this.#running = true;
    this.#fill();
  }

  stop() {
    this.#running = false;
  }

  #prepare(topics) {
    const { qos, payloadBytes, properties, version, ahead } = this.load;
    const length = topics.length * Math.ceil(Math.min(8 * ahead, ahead + MAX_SPARE_SLOTS) / topics.length);
    let start = 0;
    const encoded = Array.from({ length }, (_, slot) => {
      const topic = topics[slot % topics.length];
      const packet = { cmd: 'publish', topic, qos, messageId: 1, payload: randomBytes(payloadBytes), properties };
      const bytes = packets.generate(packet, { protocolVersion: version });
      const topicStart = endOfHeader(bytes, 0) + 2;
      const end = start + bytes.length;
      this.#slots.push({ start, end, packetId: start + topicStart + topic.length, payload: end - payloadBytes });
      start = end;
      return bytes;
    });
    return Buffer.concat(encoded);
  }

  #check(index, buffer, start, end, qos) {
    const expected = this.#received[index]++;
    const number = (buffer[start] << 24) | (buffer[start + 1] << 16) | (buffer[start + 2] << 8) | buffer[start + 3];
    if (number !== expected) this.#disorder ??= `message ${number} came in the place of ${expected}`;
    if (end - start !== this.load.payloadBytes) this.#disorder ??= `message ${expected} changed its length`;
    if (qos !== this.load.qos) this.#disorder ??= `message ${expected} came at QoS ${qos}`;
    this.latenciesMs?.push(performance.now() - this.#sentAtMs);
  }

  #fill() {
    if (!this.#running) return;
    const ring = this.#ring;
    const slots = this.#slots;
    const { qos, ahead, singly } = this.load;
    const until = this.completed + ahead;
    let { start } = slots[this.sent % slots.length];
    while (this.sent < until) {
      const slot = slots[this.sent % slots.length];
      ring.writeInt32BE(this.sent, slot.payload);
      if (qos > 0) ring.writeUInt16BE((this.sent % PACKET_IDS) + 1, slot.packetId);
      this.sent++;
      if (this.sent < until && slot.end < ring.length && !singly) continue;
      if (ahead === 1) this.#sentAtMs = performance.now();
      this.publisher.socket.write(ring.subarray(start, slot.end));
      start = slot.end % ring.length;
    }
  }
}
