import { EventEmitter } from 'node:events';
import packets from 'mqtt-packet';

const RECONNECT_MS = 150;

/**
 * An MQTT client that follows the specification: it reconnects, resends what was not acknowledged, and takes a QoS 2
 * message once. It emits `connected`, `refused`, `message`, `sent`, `acknowledged` and `closed`.
 */
export class Client extends EventEmitter {
  connected = false;
  /** Every message, in the order of arrival. */
  received = [];
  /** While set, it stays away. */
  absent = false;
  /** While set, it acknowledges nothing. */
  mute = false;
  /** What it answers messages with. */
  reasonCode = 0;
  /** The reason in the broker's last DISCONNECT. */
  farewell = undefined;
  #stream = undefined;
  #corked = undefined;
  #lastId = 0;
  #unacknowledged = new Map();
  #unreleased = new Set();
  #requests = new Map();

  constructor(
    world,
    host,
    id,
    {
      persistent = false,
      version = 5,
      receiveMaximum = 100,
      maximumPacketSize,
      expiryS = 3600,
      keepAliveS = 0,
      will,
      userProperties,
    } = {},
  ) {
    super();
    Object.assign(this, {
      world,
      host,
      id,
      persistent,
      version,
      receiveMaximum,
      maximumPacketSize,
      expiryS,
      keepAliveS,
      will,
      userProperties,
    });
    this.#connect();
  }

  get payloads() {
    return this.received.map(({ payload }) => payload.toString());
  }

  get unacknowledged() {
    return this.#unacknowledged.size;
  }

  publish(topic, payload, qos = 0, { retain = false, expiryS, ...others } = {}) {
    const properties = expiryS ? { ...others, messageExpiryInterval: expiryS } : others;
    const packet = {
      cmd: 'publish',
      topic,
      payload,
      qos,
      retain,
      properties,
      messageId: qos > 0 ? this.#newId() : undefined,
    };
    if (qos > 0) this.#unacknowledged.set(packet.messageId, packet);
    if (this.connected) this.#publish(packet);
  }

  subscribe(topic, qos, done = () => {}, userProperties = undefined) {
    const properties = userProperties && { userProperties };
    this.#request({ cmd: 'subscribe', subscriptions: [{ topic, qos }], properties }, done);
  }

  /** In one packet. Each has a `topic` and a `qos`. */
  subscribeToAll(subscriptions, done) {
    this.#request({ cmd: 'subscribe', subscriptions }, done);
  }

  unsubscribe(topic, done = () => {}) {
    this.#request({ cmd: 'unsubscribe', unsubscriptions: [topic] }, done);
  }

  /** Breaks the connection. The client comes back unless it is `absent`. */
  drop() {
    this.#stream?.destroy();
  }

  /** Says DISCONNECT, and stays away. */
  leave(userProperties = undefined) {
    this.absent = true;
    this.#send({ cmd: 'disconnect', ...(userProperties && { properties: { userProperties } }) });
  }

  /** Breaks the connection, and comes back at another broker. */
  moveTo(host) {
    Object.assign(this, { host, absent: false }).drop();
  }

  /** What is sent until `uncork` is one write, which the broker reads in one turn. */
  cork() {
    this.#corked = [];
  }

  uncork() {
    if (this.#corked.length > 0) this.#stream.write(Buffer.concat(this.#corked));
    this.#corked = undefined;
  }

  stopReading() {
    this.#stream.setStalled(true);
  }

  goOnReading() {
    this.#stream.setStalled(false);
  }

  #newId() {
    this.#lastId = (this.#lastId % 65_535) + 1;
    return this.#lastId;
  }

  #request(fields, done) {
    const packet = { ...fields, messageId: this.#newId() };
    this.#requests.set(packet.messageId, { packet, done });
    if (this.connected) this.#send(packet);
  }

  #publish(packet) {
    this.#send(packet);
    if (packet.cmd !== 'publish') return;
    this.emit('sent', packet);
    packet.dup = true;
  }

  #send(packet) {
    const bytes = packets.generate(packet, { protocolVersion: this.version });
    if (this.#corked) this.#corked.push(bytes);
    else this.#stream.write(bytes);
  }

  #connect() {
    const { process } = this.world;
    if (this.absent || !this.host.process) return void process.after(RECONNECT_MS, () => this.#connect());
    const parser = packets.parser({ protocolVersion: this.version }).on('packet', (packet) => this.#receive(packet));
    this.#stream = this.host.connect(process);
    this.#stream.on('data', (bytes) => parser.parse(bytes));
    this.#stream.on('close', () => {
      this.connected = false;
      this.emit('closed');
      process.after(RECONNECT_MS, () => this.#connect());
    });
    this.#send({
      cmd: 'connect',
      protocolVersion: this.version,
      clientId: this.id,
      clean: !this.persistent,
      keepalive: this.keepAliveS,
      will: this.will,
      properties: {
        receiveMaximum: this.receiveMaximum,
        maximumPacketSize: this.maximumPacketSize,
        sessionExpiryInterval: this.persistent ? this.expiryS : 0,
        ...(this.userProperties && { userProperties: this.userProperties }),
      },
    });
  }

  #receive(packet) {
    const { cmd, messageId, reasonCode = 0 } = packet;
    const sent = this.#unacknowledged.get(messageId);
    if (cmd === 'connack' && (reasonCode || packet.returnCode)) {
      this.emit('refused', reasonCode || packet.returnCode);
      this.drop();
    } else if (cmd === 'connack') this.#connected(packet.sessionPresent);
    else if (cmd === 'publish') this.#message(packet);
    else if (cmd === 'pubrel') {
      this.#unreleased.delete(messageId);
      this.#send({ cmd: 'pubcomp', messageId });
    } else if (cmd === 'suback' || cmd === 'unsuback') {
      const { done } = this.#requests.get(messageId);
      this.#requests.delete(messageId);
      done(packet);
    } else if (cmd === 'disconnect') this.farewell = reasonCode;
    else {
      this.#unacknowledged.delete(messageId);
      if (cmd === 'pubrec' && reasonCode < 0x80) {
        this.#unacknowledged.set(messageId, { cmd: 'pubrel', messageId });
        this.#send({ cmd: 'pubrel', messageId });
      }
      if (cmd !== 'pubcomp') this.emit('acknowledged', sent, reasonCode);
    }
  }

  #connected(sessionPresent) {
    this.connected = true;
    this.sessionPresent = sessionPresent;
    if (!sessionPresent) this.#unreleased.clear();
    for (const packet of this.#unacknowledged.values()) this.#publish(packet);
    for (const { packet } of this.#requests.values()) this.#send(packet);
    this.emit('connected', sessionPresent);
  }

  #message(packet) {
    const { qos, messageId } = packet;
    const again = qos === 2 && this.#unreleased.has(messageId);
    if (qos === 2) this.#unreleased.add(messageId);
    if (qos > 0 && !this.mute)
      this.#send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId, reasonCode: this.reasonCode });
    if (again) return;
    this.received.push(packet);
    this.emit('message', packet);
  }
}
