import type { Duplex } from 'node:stream';
import { ErrorWithReasonCode, type IConnackPacket, MqttClient } from 'mqtt';
import { generate, type IPublishPacket, type ISubackPacket, type Packet } from 'mqtt-packet';
import { formatAddress } from '../client-jms-shim/address.ts';
import { dial, type Target } from '../client-jms-shim/dial.ts';
import type { Publication } from '../client-jms-shim/mqtt/publication.ts';
import {
  cureOf,
  FIRST_FAILURE_CODE,
  loginCureOf,
  NO_MATCHING_SUBSCRIBERS,
  reasonOf,
} from '../client-jms-shim/reasons.ts';
import { failureOf, nobodyAt, noticeIn } from '../client-jms-shim/services/notices.ts';
import { causeOf, certificateFault } from '../client-jms-shim/tls.ts';
import { isService, type Notice } from '../topics/services.ts';
import { SetupError } from '../wire/errors.ts';
import { printable } from './output/printable.ts';
import { FLAG_NAMES, findTarget, type TargetFlags } from './target.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const GOODBYE_MS = 1000;
/** Well within the mqtt package's keep-alive of 60 s. */
const BUSY_PING_MS = 20_000;

/**
 * A command's one MQTT connection. It does not reconnect: that would hide from a script that messages were missed.
 * For the same reason, a notice that a message was not delivered or that a login has ended fails whatever is waiting.
 */
export class Connection {
  readonly client: MqttClient;
  readonly address: string;
  readonly #stream: Duplex;
  #maxPacketBytes: number | undefined;
  #error: Error | undefined;
  #farewell: string | undefined;
  #connackCode: number | undefined;
  /** That of the last PUBACK or PUBREC, which the mqtt package keeps to itself unless it is a failure. */
  #publishCode: number | undefined;
  #notice: Notice | undefined;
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
    this.client.on('packetreceive', (packet) => this.#note(packet));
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
      throw this.#refusal('the message', [topic], error instanceof ErrorWithReasonCode ? error.code : error);
    });
    await this.whileOpen(published);
    if (this.#publishCode === NO_MATCHING_SUBSCRIBERS && isService(topic))
      throw new SetupError(nobodyAt(topic).message);
  }

  subscribe(filters: string[], qos: 0 | 1 | 2): Promise<void> {
    const distinct = [...new Set(filters)];
    const answered = new Promise<void>((resolve, reject) => {
      this.client.subscribe(distinct, { qos }, (error, _granted, suback) => {
        const refusal = suback && this.#refusalIn(suback, distinct);
        if (refusal) reject(refusal);
        else if (!error) resolve();
        else if (!this.#stream.destroyed) reject(this.#refusal('the subscription', distinct, error));
      });
    });
    return this.whileOpen(answered);
  }

  /**
   * Hands over one message at a time, and reads nothing more until `take` resolves, so the rest wait at the broker.
   * With true, the message is acknowledged. With false it is not, and no other follows.
   */
  receive(take: (message: Publication) => Promise<boolean>): void {
    let taking = false;
    let tookAny = false;
    const handOver = async (packet: IPublishPacket, acknowledge: () => void): Promise<void> => {
      taking = true;
      if (await take(publicationOf(packet))) acknowledge();
      taking = false;
      tookAny = true;
    };
    // This hook comes before PUBACK and PUBREC alike, while handleMessage gets a QoS 2 message only after its PUBREC.
    this.client.options.customHandleAcks = (_topic, _payload, packet, done) => handOver(packet, () => done(0));
    this.client.handleMessage = (packet, done) => {
      if (packet.qos === 0) void handOver(packet, done);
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
      const fail = (): void => reject(new SetupError(printable(this.#whyOver())));
      this.#waiting.add(fail);
      work.then(resolve, reject).finally(() => this.#waiting.delete(fail));
      if (this.#closed || this.#notice) fail();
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

  /** Waits until the broker has handled all that was published, and so has told of any that found nobody online. */
  async ping(): Promise<void> {
    const answered = new Promise<void>((resolve) => {
      this.client.on('packetreceive', ({ cmd }) => cmd === 'pingresp' && resolve());
    });
    this.client.sendPing();
    await this.whileOpen(answered);
  }

  #note(packet: Packet): void {
    if (packet.cmd === 'connack') this.#connackCode = packet.reasonCode;
    if (packet.cmd === 'puback' || packet.cmd === 'pubrec') this.#publishCode = packet.reasonCode;
    if (packet.cmd === 'publish') this.#notice ??= noticeIn(publicationOf(packet));
    if (this.#notice) for (const fail of this.#waiting) fail();
  }

  get #cause(): string {
    return this.#farewell ?? (this.#error ? causeOf(this.#error) : 'it closed the connection');
  }

  #whyOver(): string {
    const notice = this.#notice;
    if (!notice) return `lost the broker at ${this.address} (${this.#cause}): see its log, then try again`;
    if (notice.type === 'logged-out') return `the broker at ${this.address} has logged this client out: ${notice.text}`;
    return failureOf(notice).message;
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

  /** The Reason String is about any one of the refused filters, so all of them are named. */
  #refusalIn({ granted, properties }: ISubackPacket, filters: string[]): SetupError | undefined {
    const codes = granted.map(Number);
    const refused = filters.filter((_, index) => Number(codes[index]) >= FIRST_FAILURE_CODE);
    const code = codes.find((one) => one >= FIRST_FAILURE_CODE);
    if (code === undefined) return undefined;
    return this.#refusal('the subscription', refused, code, properties?.reasonString);
  }

  /** `why` is the broker's reason code, or the package's error for breaking a limit that the broker has announced. */
  #refusal(what: string, topics: string[], why: number | Error, explanation?: string): SetupError {
    const [reason, cure] =
      typeof why === 'number'
        ? [reasonOf(why), cureOf(why, topics[0])]
        : [why.message, 'keep to what the broker supports'];
    return new SetupError(
      printable(
        `the broker at ${this.address} refused ${what} to ${topics.join(', ')} (${reason}): ${explanation ?? cure}`,
      ),
    );
  }
}

function publicationOf({ topic, payload, qos, properties = {} }: IPublishPacket): Publication {
  return { topic, payload: payload as Buffer, qos: qos === 0 ? 0 : 1, properties };
}

/** The size of an MQTT 5 PUBLISH without properties. */
function publishPacketBytes(topic: string, payload: string | Buffer, qos: 0 | 1 | 2): number {
  const packetIdBytes = qos === 0 ? 0 : 2;
  const remainingBytes = 2 + Buffer.byteLength(topic) + packetIdBytes + 1 + Buffer.byteLength(payload);
  return 1 + Math.ceil(remainingBytes.toString(2).length / 7) + remainingBytes;
}
