import { EventEmitter, once } from 'node:events';
import { connect } from 'node:net';
import packets from 'mqtt-packet';
import { endOfHeader, endOfPacket } from './in-place.ts';

const PUBLISH = 3;
const PUBACK = 4;
const FAILURE = 0x80;
const PATIENCE_MS = 120_000;

// All clients read into one buffer, and gather their acknowledgements in another.
const input = Buffer.allocUnsafe(2 ** 20);
const acknowledgements = Buffer.allocUnsafe(input.length + 4);

/** An MQTT client that reads PUBLISH and PUBACK in place, so that it is faster than any broker. */
export class LoadClient {
  /** Gets each message's payload, and its QoS. */
  onMessage = (_buffer, _start, _end, _qos) => {};
  /** After each read from the socket. */
  onRead = () => {};
  /** How many PUBACKs have come. */
  acknowledged = 0;
  /** Why it is of no more use. */
  failure;
  #rest;
  #answers = new EventEmitter();

  /** `fields` are those of CONNECT. */
  static async connect(scope, port, fields = {}) {
    const client = new LoadClient(port, fields.protocolVersion ?? 4);
    scope.teardown(() => client.socket.destroy());
    const hello = { cmd: 'connect', clientId: '', keepalive: 0, protocolVersion: client.version, ...fields };
    client.connack = await client.request(hello, 'connack');
    if (client.connack.returnCode || client.connack.reasonCode) throw new Error('the broker refused a connection');
    return client;
  }

  constructor(port, version) {
    this.version = version;
    const onread = { buffer: input, callback: (length) => this.#read(input.subarray(0, length)) };
    this.socket = connect({ host: '127.0.0.1', port, noDelay: true, onread });
    this.socket.on('error', (error) => this.#fail(error.message));
    this.socket.on('close', () => this.#fail('the connection closed'));
  }

  async subscribe(filters, qos) {
    const subscriptions = filters.map((topic) => ({ topic, qos }));
    const { granted } = await this.request({ cmd: 'subscribe', messageId: 1, subscriptions }, 'suback');
    if (granted.some((given) => given !== qos)) throw new Error('the broker refused a subscription');
  }

  /** Sends a packet, and waits for one of the kind that answers it. */
  async request(packet, answer) {
    this.socket.write(packets.generate(packet, { protocolVersion: this.version }));
    const [received] = await once(this.#answers, answer, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return received;
  }

  #fail(reason) {
    this.failure ??= reason;
    if (this.#answers.listenerCount('error') > 0) this.#answers.emit('error', new Error(reason));
  }

  #read(bytes) {
    const buffer = this.#rest ? Buffer.concat([this.#rest, bytes]) : bytes;
    let start = 0;
    let owedBytes = 0;
    for (let end = endOfPacket(buffer, 0); end > 0; start = end, end = endOfPacket(buffer, start)) {
      let at = endOfHeader(buffer, start);
      const type = buffer[start] >> 4;
      if (type === PUBLISH) {
        at += 2 + ((buffer[at] << 8) | buffer[at + 1]);
        if (buffer[start] & 6) {
          acknowledgements[owedBytes++] = PUBACK << 4;
          acknowledgements[owedBytes++] = 2;
          acknowledgements[owedBytes++] = buffer[at++];
          acknowledgements[owedBytes++] = buffer[at++];
        }
        // The loads' properties are short enough for a length of one byte.
        this.onMessage(buffer, this.version === 5 ? at + 1 + buffer[at] : at, end, (buffer[start] >> 1) & 3);
      } else if (type !== PUBACK) this.#answer(Buffer.from(buffer.subarray(start, end)));
      else if (end - at > 2 && buffer[at + 2] >= FAILURE) this.#fail('the broker refused a message');
      else this.acknowledged++;
    }
    this.#rest = start < buffer.length ? Buffer.from(buffer.subarray(start)) : undefined;
    if (owedBytes > 0) this.socket.write(Buffer.from(acknowledgements.subarray(0, owedBytes)));
    this.onRead();
  }

  #answer(bytes) {
    const parser = packets.parser({ protocolVersion: this.version });
    parser.on('packet', (packet) => this.#answers.emit(packet.cmd, packet)).parse(bytes);
  }
}
