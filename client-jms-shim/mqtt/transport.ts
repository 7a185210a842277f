import type { Duplex } from 'node:stream';
import { ErrorWithReasonCode, MqttClient } from 'mqtt';
import { generate, type IConnackPacket, type IDisconnectPacket } from 'mqtt-packet';
import { Extension } from '../../topics/extensions.ts';
import { userProperty } from '../../topics/typed-properties.ts';
import { ignore } from '../../wire/ignore.ts';
import { formatAddress } from '../address.ts';
import { dial, type Target } from '../dial.ts';
import { CertificateError, ConnectionError, RefusedError, type SkerryError } from '../errors.ts';
import {
  cureOf,
  FIRST_FAILURE_CODE,
  loginCureOf,
  NO_MATCHING_SUBSCRIBERS,
  PACKET_TOO_LARGE,
  QOS_NOT_SUPPORTED,
  reasonOf,
} from '../reasons.ts';
import { causeOf, certificateFault, OPTION_NAMES } from '../tls.ts';
import { Intake } from './intake.ts';
import { keepAlive } from './keep-alive.ts';
import type { Publication } from './publication.ts';

export const MQTT_5 = { protocolVersion: 5 } as const;

const LARGEST_SEND_WINDOW = 1024;
const GOODBYE_MS = 1000;
const NEVER_EXPIRES = 0xffff_ffff;
/** A JMS subscriber gets only what is published after it has subscribed. */
const SEND_NO_RETAINED = 2;

export type UserProperties = Record<string, string>;

/** What CONNECT says. */
export interface Greeting {
  clientId: string;
  /** Resumes the session, which never expires. Otherwise the session begins and ends with the connection. */
  persistent?: boolean;
  receiveMaximum?: number;
  /** At least one of Skerry's, so that a Skerry broker makes itself known. */
  userProperties: UserProperties;
}

/** What DISCONNECT says. */
export type Farewell = IDisconnectPacket['properties'];

export interface Timing {
  connectTimeoutMs: number;
  keepAliveS: number;
}

/** The broker's answer to a message. `unheard` is a message that nobody subscribes to. */
export type Answer = 'taken' | 'unheard' | RefusedError;

/**
 * One MQTT 5 connection, from its dial to its end. The `mqtt` package's own reconnection is not used: its offline queue
 * has no bound, and it ignores the broker's Receive Maximum.
 */
export class Transport {
  readonly target: Target;
  readonly intake: Intake;
  /** Resolves, with the reason, when the connection has ended or could not be made. */
  readonly ended: Promise<SkerryError>;
  /** Rejects if the connection could not be made. */
  readonly opened: Promise<void>;
  /** The reason code of the broker's DISCONNECT. */
  farewellCode: number | undefined;
  readonly #broker: string;
  readonly #socket: Duplex;
  readonly #client: MqttClient;
  /** For each SUBSCRIBE and UNSUBSCRIBE that has no answer yet. */
  readonly #questions = new Set<(error: SkerryError) => void>();
  #connack: IConnackPacket | undefined;
  /** The package calls back for a PUBACK while it handles it, but tells only the codes of failure. */
  #lastPubackCode: number | undefined;

  constructor(target: Target, greeting: Greeting, { connectTimeoutMs, keepAliveS }: Timing) {
    const { clientId, persistent, receiveMaximum, userProperties } = greeting;
    this.target = target;
    this.#broker = `the broker at ${formatAddress(target.address)}`;
    this.#socket = dial(target);
    this.#client = new MqttClient(() => this.#socket, {
      ...target.login,
      ...MQTT_5,
      clientId,
      clean: !persistent,
      keepalive: keepAliveS,
      connectTimeout: connectTimeoutMs,
      reconnectPeriod: 0,
      resubscribe: false,
      properties: { sessionExpiryInterval: persistent ? NEVER_EXPIRES : 0, receiveMaximum, userProperties },
    });
    // Each QoS 0 message in the send window may be waiting for "drain".
    this.#socket.setMaxListeners(2 * LARGEST_SEND_WINDOW);
    // The package handles each packet of a read in a tick of its own. What they cause leaves in one write, after the last.
    this.#socket.prependListener('data', () => {
      this.#socket.cork();
      queueMicrotask(() => this.#socket.uncork());
    });
    this.intake = new Intake(this.#client);
    keepAlive(this.#client, this.#socket, () => this.intake.stalled);
    this.ended = this.#watch();
    void this.ended.then((error) => {
      for (const fail of this.#questions) fail(error);
    });
    this.opened = new Promise((resolve, reject) => {
      this.#client.once('connect', () => resolve());
      this.ended.then(reject);
    });
  }

  get sessionPresent(): boolean {
    return this.#connack?.sessionPresent === true;
  }

  get isSkerry(): boolean {
    return this.#connack?.properties?.userProperties?.[Extension.version] !== undefined;
  }

  /** Only a Skerry broker names it. */
  get cluster(): string | undefined {
    return userProperty(this.#connack?.properties, Extension.cluster);
  }

  get maxPacketBytes(): number {
    return this.#connack?.properties?.maximumPacketSize ?? Infinity;
  }

  /** The most messages that may be unacknowledged at once. */
  get sendWindow(): number {
    return Math.min(this.#connack?.properties?.receiveMaximum ?? Infinity, LARGEST_SEND_WINDOW);
  }

  /** `onAnswer` is never called at once, and not at all if the connection ends first. QoS 0 is taken when written. */
  publish({ topic, payload, qos, properties }: Publication, onAnswer: (answer: Answer) => void): void {
    this.#client.publish(topic, payload, { qos, properties }, (error) => {
      if (error && !(error instanceof ErrorWithReasonCode) && this.#socket.destroyed) return;
      const unheard = qos === 1 && this.#lastPubackCode === NO_MATCHING_SUBSCRIBERS;
      const answer = error ? this.#publishRefusal(topic, error) : unheard ? 'unheard' : 'taken';
      queueMicrotask(() => onAnswer(answer));
    });
  }

  /** Rejects with the refusal, or with the end of the connection. */
  subscribe(filters: readonly string[], userProperties: UserProperties): Promise<void> {
    // Given an empty list of user properties, the package sends nothing and never calls back.
    const properties = Object.keys(userProperties).length > 0 ? { userProperties } : undefined;
    return this.#unlessEnded((resolve, reject) => {
      // SUBACK may be behind a backlog that is not being read. That backlog shows that the subscription stands.
      let assumed = false;
      this.intake.whenStalled(() => {
        assumed = true;
        resolve();
      });
      this.#client.subscribe([...filters], { qos: 1, rh: SEND_NO_RETAINED, properties }, (error, _granted, suback) => {
        if (!error) return resolve();
        const code = suback?.granted.map(Number).find((code) => code >= FIRST_FAILURE_CODE);
        if (!code) return;
        const what = `a subscription to ${filters.join(' and ')}`;
        const refusal = this.#refusal(what, code, suback?.properties?.reasonString ?? cureOf(code, filters[0]));
        if (assumed) this.#socket.destroy(refusal);
        else reject(refusal);
      });
    });
  }

  /** Resolves with the broker's answer, or at the end of the connection. */
  unsubscribe(filter: string): Promise<void> {
    return this.#unlessEnded((resolve) => this.#client.unsubscribe(filter, () => resolve())).catch(ignore);
  }

  /** What is written until the next tick leaves in one write. */
  gather(): void {
    this.#socket.cork();
    process.nextTick(() => this.#socket.uncork());
  }

  /** Acknowledges a message with a reason code of failure. */
  decline(messageId: number, reasonCode: number): void {
    if (this.#socket.writable) this.#socket.write(generate({ cmd: 'puback', messageId, reasonCode }, MQTT_5));
  }

  /** False if the connection has ended. */
  acknowledge(packetIds: readonly number[]): boolean {
    if (!this.#socket.writable) return false;
    this.#socket.write(Buffer.concat(packetIds.map((messageId) => generate({ cmd: 'puback', messageId }))));
    return true;
  }

  /** The package's `end` is not used, because it waits for ever on a broker that has stopped answering. */
  async close(properties?: Farewell): Promise<void> {
    // A socket that is closed with unread bytes is reset, and the broker might not get the last acknowledgements.
    this.intake.pause(false);
    this.intake.begin(ignore);
    if (this.#client.connected && this.#socket.writable) {
      this.#socket.end(generate({ cmd: 'disconnect', reasonCode: 0, properties }, MQTT_5));
    } else if (!this.#socket.writableEnded) this.#socket.destroy();
    const timer = setTimeout(() => this.#socket.destroy(), GOODBYE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  /** A reaction to `ended` for each call would stay for as long as the connection does. */
  #unlessEnded(ask: (resolve: () => void, reject: (error: SkerryError) => void) => void): Promise<void> {
    if (this.#socket.destroyed) return this.ended.then((error) => Promise.reject(error));
    let fail: (error: SkerryError) => void;
    return new Promise<void>((resolve, reject) => {
      fail = reject;
      this.#questions.add(fail);
      ask(resolve, reject);
    }).finally(() => this.#questions.delete(fail));
  }

  async #watch(): Promise<SkerryError> {
    let cause: Error | undefined;
    const fail = (error: Error): void => {
      cause ??= error;
      this.#socket.destroy();
    };
    this.#socket.on('error', fail);
    this.#client.on('error', fail);
    this.#client.on('disconnect', ({ reasonCode = 0 }) => {
      this.farewellCode = reasonCode;
      fail(new Error(reasonOf(reasonCode)));
    });
    this.#client.on('packetreceive', (packet) => {
      if (packet.cmd === 'connack') this.#connack ??= packet;
      else if (packet.cmd === 'puback') this.#lastPubackCode = packet.reasonCode;
    });
    await new Promise<void>((resolve) => this.#client.once('close', resolve));
    await this.intake.drain();
    return this.#explainEnd(cause);
  }

  #explainEnd(cause: Error | undefined): SkerryError {
    const fault = certificateFault(cause, OPTION_NAMES);
    if (fault) return new CertificateError(`cannot connect to ${this.#broker}: ${fault}`, { cause });
    const code = this.#connack?.reasonCode;
    if (code) return this.#refusal('the connection', code, loginCureOf(code, this.target.login.username));
    const why = cause ? causeOf(cause) : 'the socket closed';
    const message = this.#connack
      ? `lost the connection to ${this.#broker} (${why})`
      : `cannot connect to ${this.#broker} (${why}): check the address, and that the broker runs`;
    return new ConnectionError(message, { cause });
  }

  #publishRefusal(topic: string, error: Error): RefusedError {
    if (error instanceof ErrorWithReasonCode) {
      return this.#refusal(`a message to ${topic}`, error.code, cureOf(error.code, topic));
    }
    // The package itself stops a message that breaks a limit which the broker has announced.
    const code = this.#connack?.properties?.maximumQoS === 0 ? QOS_NOT_SUPPORTED : PACKET_TOO_LARGE;
    const fault = `${this.#broker} does not take this message to ${topic} (${error.message})`;
    return new RefusedError(`${fault}: ${cureOf(code)}`, code);
  }

  #refusal(what: string, code: number, cure: string): RefusedError {
    return new RefusedError(`${this.#broker} refused ${what} (${reasonOf(code)}): ${cure}`, code);
  }
}
