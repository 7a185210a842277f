import { EventEmitter, once } from 'node:events';
import { connect } from 'node:net';
import mqtt from 'mqtt';
import packets from 'mqtt-packet';

const PATIENCE_MS = 10_000;

/** A client of the `mqtt` package that notes what it receives. */
export async function mqttClient(t, { host, port }, options = {}) {
  const client = mqtt.connect({ host, port, protocolVersion: 5, reconnectPeriod: 0, ...options });
  t.teardown(() => client.endAsync(true));
  client.received = [];
  client.on('message', (_topic, _payload, packet) => client.received.push(packet));
  client.on('error', () => {});
  [client.connack] = await once(client, 'connect');
  client.stream.setNoDelay(true);
  return client;
}

/** A connection that says and hears single packets, for what a client library would not do or show. */
export class RawClient {
  closed = false;
  #inbox = [];
  #changes = new EventEmitter();

  /** Without `fields`, no CONNECT is sent. */
  static async open(t, endpoint, fields) {
    const socket = connect({ ...endpoint, noDelay: true });
    t.teardown(() => socket.destroy());
    const client = new RawClient(socket, fields?.protocolVersion ?? 5);
    await once(socket, 'connect');
    if (!fields) return client;
    client.send({ cmd: 'connect', clientId: '', keepalive: 0, protocolVersion: client.version, ...fields });
    client.connack = await client.next();
    return client;
  }

  constructor(
    readonly socket,
    readonly version,
  ) {
    const parser = packets.parser({ protocolVersion: version }).on('packet', (packet) => this.hear(packet));
    socket.on('error', () => {});
    socket.on('data', (bytes) => {
      parser.parse(bytes);
      this.#changes.emit('change');
    });
    socket.on('close', () => {
      this.closed = true;
      this.#changes.emit('change');
    });
  }

  /** The packets that have come and were not taken yet. */
  get unread() {
    return [...this.#inbox];
  }

  hear(packet) {
    this.#inbox.push(packet);
  }

  send(...sent) {
    const encode = (packet) =>
      Buffer.isBuffer(packet) ? packet : packets.generate(packet, { protocolVersion: this.version });
    this.socket.write(Buffer.concat(sent.map(encode)));
  }

  /** The oldest unread packet, or the oldest of one type. */
  async next(cmd) {
    const position = () => this.#inbox.findIndex((packet) => packet.cmd === (cmd ?? packet.cmd));
    await this.#until(() => position() >= 0, cmd?.toUpperCase() ?? 'a packet');
    return this.#inbox.splice(position(), 1)[0];
  }

  async take(count) {
    await this.#until(() => this.#inbox.length >= count, `${count} packets`);
    return this.#inbox.splice(0, count);
  }

  async subscribe(topic, qos, options = {}) {
    this.send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos, ...options }] });
    return (await this.next()).granted[0];
  }

  /** All that the broker sends before it answers a ping. */
  async rest() {
    this.send({ cmd: 'pingreq' });
    await this.#until(() => this.#inbox.some(({ cmd }) => cmd === 'pingresp'), 'PINGRESP');
    return this.#inbox.splice(0).filter(({ cmd }) => cmd !== 'pingresp');
  }

  /** Waits for the broker to close, and gives its last packet. */
  async farewell() {
    await this.#until(() => this.closed, 'the connection to close');
    return this.#inbox.at(-1);
  }

  async #until(condition, awaited) {
    if (condition()) return;
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (!condition()) {
      if (this.closed || signal.aborted) {
        const unread = this.#inbox.slice(-5).map(({ cmd, reasonCode }) => `${cmd} ${reasonCode?.toString(16) ?? ''}`);
        const cause = this.closed ? 'until the connection closed' : `${PATIENCE_MS} ms`;
        throw new Error(`waited ${cause} in vain for ${awaited} (last unread: ${unread.join(', ') || 'nothing'})`);
      }
      await once(this.#changes, 'change', { signal }).catch(() => {});
    }
  }
}
