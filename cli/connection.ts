import type { Duplex } from 'node:stream';
import { ErrorWithReasonCode, type IConnackPacket, MqttClient } from 'mqtt';
import { generate } from 'mqtt-packet';
import { formatAddress } from '../client-jms-shim/address.ts';
import { dial, type Target } from '../client-jms-shim/dial.ts';
import { cureOf, FIRST_FAILURE_CODE, loginCureOf, reasonOf } from '../client-jms-shim/reasons.ts';
import { causeOf, certificateFault } from '../client-jms-shim/tls.ts';
import { SetupError } from '../wire/errors.ts';
import { FLAG_NAMES, findTarget, type TargetFlags } from './target.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const GOODBYE_MS = 1000;
/** Well within the mqtt package's keep-alive of 60 s. */
const BUSY_PING_MS = 20_000;

/**
 * A command's one MQTT connection. It does not reconnect: that would hide from a script that messages were missed.
 */
export class Connection {
  readonly client: MqttClient;
  readonly address: string;
  readonly #stream: Duplex;
  #maxPacketBytes: number | undefined;
  #error: Error | undefined;
  #farewell: string | undefined;
  #connackCode: number | undefined;
  #closed = false;
  readonly #waiting = new Set<() => void>();

  private constructor(target: Target, clientId: string | undefined, timeoutMs: number) {
    this.address = formatAddress(target.address);
    this.#stream = dial(target);
    const options = { ...target.login, clientId, reconnectPeriod: 0, connectTimeout: timeoutMs };
    this.client = new MqttClient(() => this.#stream, { ...options, protocolVersion: 5 });
    const fail = (error: Error): void => {
      this.#error ??= error;
      this.#stream.destroy();
    };
    this.#stream.on('error', fail);
    this.client.on('error', fail);
    this.client.on('packetreceive', (packet) => {
      if (packet.cmd === 'connack') this.#connackCode = packet.reasonCode;
    });
    this.client.on('disconnect', ({ reasonCode = 0, properties }) => {
      this.#farewell = properties?.reasonString ?? reasonOf(reasonCode);
    });
    this.client.on('close', () => {
      this.#closed = true;
      for (const fail of this.#waiting) fail();
    });
  }

  static async open(flags: TargetFlags, timeoutMs = Infinity): Promise<Connection> {
    const connection = new Connection(await findTarget(flags), flags.id, Math.min(timeoutMs, CONNECT_TIMEOUT_MS));
    const accepted = new Promise<IConnackPacket>((resolve) => connection.client.once('connect', resolve));
    try {
      connection.#maxPacketBytes = (await connection.whileOpen(accepted)).properties?.maximumPacketSize;
    } catch {
      throw new SetupError(connection.#whyNotConnected());
    }
    return connection;
  }

  /** Await each before the next: that keeps within any Receive Maximum, which the mqtt package ignores. */
  async publish(topic: string, payload: string | Buffer, qos: 0 | 1 | 2, retain = false): Promise<void> {
    const packetBytes = publishPacketBytes(topic, payload, qos);
    if (this.#maxPacketBytes !== undefined && packetBytes > this.#maxPacketBytes) {
      throw new SetupError(
        `the message makes a packet of ${packetBytes} bytes, and the broker at ${this.address} takes ${this.#maxPacketBytes}: make it smaller, or raise its --max-packet-bytes`,
      );
    }
    const published = this.client.publishAsync(topic, payload, { qos, retain }).catch((error: Error) => {
      throw this.#refusal(`the message to ${topic}`, error instanceof ErrorWithReasonCode ? error.code : error);
    });
    await this.whileOpen(published);
  }

  subscribe(filters: string[], qos: 0 | 1 | 2): Promise<void> {
    const distinct = [...new Set(filters)];
    const answered = new Promise<void>((resolve, reject) => {
      this.client.subscribe(distinct, { qos }, (error, _granted, suback) => {
        const codes = (suback?.granted ?? []).map(Number);
        const refused = codes.findIndex((code) => code >= FIRST_FAILURE_CODE);
        if (refused !== -1) reject(this.#refusal(`the subscription to ${distinct[refused]}`, codes[refused] as number));
        else if (!error) resolve();
        else if (!this.#stream.destroyed) reject(this.#refusal(`the subscription to ${distinct.join(', ')}`, error));
      });
    });
    return this.whileOpen(answered);
  }

  /**
   * Hands over one message at a time, and reads nothing more until `take` resolves, so the rest wait at the broker.
   * With true, the message is acknowledged. With false it is not, and no other follows.
   */
  receive(take: (topic: string, payload: Buffer) => Promise<boolean>): void {
    let taking = false;
    let tookAny = false;
    const handOver = async (topic: string, payload: Buffer, acknowledge: () => void): Promise<void> => {
      taking = true;
      if (await take(topic, payload)) acknowledge();
      taking = false;
      tookAny = true;
    };
    // This hook comes before PUBACK and PUBREC alike, while handleMessage gets a QoS 2 message only after its PUBREC.
    this.client.options.customHandleAcks = (topic, payload, _packet, done) => handOver(topic, payload, () => done(0));
    this.client.handleMessage = ({ topic, payload, qos }, done) => {
      if (qos === 0) void handOver(topic, payload as Buffer, done);
      else done();
    };
    // The answer to a ping waits behind unread messages, which the mqtt package would take for a dead broker.
    setInterval(() => {
      if (this.client.connected && (taking || tookAny)) {
        this.client.sendPing();
        this.client.reschedulePing(true);
      }
      tookAny = false;
    }, BUSY_PING_MS).unref();
  }

  /** Waits for `work`, but fails once the connection is lost, where the mqtt package would wait for ever. */
  whileOpen<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const fail = (): void =>
        reject(new SetupError(`lost the broker at ${this.address} (${this.#cause}): see its log, then try again`));
      this.#waiting.add(fail);
      work.then(resolve, reject).finally(() => this.#waiting.delete(fail));
      if (this.#closed) fail();
    });
  }

  /** The package's `end` is not used, because it waits for ever on a broker that has stopped answering. */
  async close(): Promise<void> {
    if (this.#closed) return;
    const socket = this.#stream;
    const closed = new Promise<void>((resolve) => this.client.once('close', resolve));
    // The broker's end of the stream may lie behind messages that nobody takes any more.
    socket.unpipe().resume();
    if (socket.writable) socket.end(generate({ cmd: 'disconnect' }));
    const timer = setTimeout(() => socket.destroy(), GOODBYE_MS);
    await closed;
    clearTimeout(timer);
  }

  /** Waits until the operating system has all that was published, which at QoS 0 nothing else tells. */
  async flush(): Promise<void> {
    await this.whileOpen(new Promise<void>((resolve) => this.#stream.write('', (error) => error || resolve())));
  }

  get #cause(): string {
    return this.#farewell ?? (this.#error ? causeOf(this.#error) : 'it closed the connection');
  }

  #whyNotConnected(): string {
    const code = this.#connackCode;
    if (code) {
      const cure = loginCureOf(code, this.client.options.username);
      return `the broker at ${this.address} refused the connection (${reasonOf(code)}): ${cure}`;
    }
    const fault = certificateFault(this.#error, FLAG_NAMES);
    if (fault) return `cannot connect to the broker at ${this.address}: ${fault}`;
    return `cannot connect to a broker at ${this.address} (${this.#cause}): start one with "skerry broker", or check --host and --port`;
  }

  /** `why` is the broker's reason code, or the package's error for breaking a limit that the broker has announced. */
  #refusal(what: string, why: number | Error): SetupError {
    const [reason, cure] =
      typeof why === 'number' ? [reasonOf(why), cureOf(why)] : [why.message, 'keep to what the broker supports'];
    return new SetupError(`the broker at ${this.address} refused ${what} (${reason}): ${cure}`);
  }
}

/** The size of an MQTT 5 PUBLISH without properties. */
function publishPacketBytes(topic: string, payload: string | Buffer, qos: 0 | 1 | 2): number {
  const packetIdBytes = qos === 0 ? 0 : 2;
  const remainingBytes = 2 + Buffer.byteLength(topic) + packetIdBytes + 1 + Buffer.byteLength(payload);
  return 1 + Math.ceil(remainingBytes.toString(2).length / 7) + remainingBytes;
}
