import type { Duplex } from 'node:stream';
import { ErrorWithReasonCode, type IPublishPacket, MqttClient } from 'mqtt';
import { generate } from 'mqtt-packet';
import { formatAddress } from './address.ts';
import { dial, type Target } from './dial.ts';
import { CertificateError, ConnectionError, RefusedError, type SkerryError } from './errors.ts';
import type { Publication } from './publication.ts';
import { cureOf, FIRST_FAILURE_CODE, loginCureOf, PACKET_TOO_LARGE, QOS_NOT_SUPPORTED, reasonOf } from './reasons.ts';
import { causeOf, certificateFault, OPTION_NAMES } from './tls.ts';

/** The most QoS 1 messages that the broker may send ahead of their acknowledgements. */
export const RECEIVE_MAXIMUM = 32;

/** Leaves most packet identifiers free for subscriptions, however many messages the broker would take. */
const LARGEST_SEND_WINDOW = 1024;
const KEEP_ALIVE_SECONDS = 30;
const GOODBYE_MS = 1000;
/** A JMS subscriber gets only what is published after it has subscribed. */
const SEND_NO_RETAINED = 2;
const GAP = 'consumers miss what was still waiting at the broker, and what is published meanwhile';

/** Given an error, the `mqtt` package sends no PUBACK but goes on reading, so a listener's own sends still complete. */
const HOLD_ACKNOWLEDGEMENT = new Error('the acknowledgement is held');

export interface TransportOptions {
  clientId: string;
  timeoutMs: number;
  /** Returns whether there is room for more. If not, the acknowledgement waits for `acknowledgeHeld`. */
  onPublication(publication: Publication, qos: number): boolean;
}

/** Called with the broker's answer. Not called if the connection ends first. */
type OnAnswer = (refusal?: RefusedError) => void;

/**
 * One MQTT 5 connection, from its dial to its end. The `mqtt` package's own reconnection is not used: its offline queue
 * has no bound, and it ignores the broker's Receive Maximum.
 */
export class Transport {
  /** Resolves, with the reason, when the connection has ended or could not be made. */
  readonly ended: Promise<SkerryError>;
  /** Rejects if the connection could not be made. */
  readonly opened: Promise<void>;
  readonly #broker: string;
  readonly #socket: Duplex;
  readonly #client: MqttClient;
  readonly #heldIds: number[] = [];

  constructor(target: Target, { clientId, timeoutMs, onPublication }: TransportOptions) {
    this.#broker = `the broker at ${formatAddress(target.address)}`;
    this.#socket = dial(target);
    this.#client = new MqttClient(() => this.#socket, {
      ...target.login,
      protocolVersion: 5,
      clientId,
      keepalive: KEEP_ALIVE_SECONDS,
      connectTimeout: timeoutMs,
      reconnectPeriod: 0,
      resubscribe: false,
      properties: { receiveMaximum: RECEIVE_MAXIMUM },
    });
    this.#client.handleMessage = ({ topic, payload, properties, qos, messageId }: IPublishPacket, done) => {
      const hasRoom = onPublication({ topic, payload: payload as Buffer, properties }, qos);
      if (hasRoom || qos === 0) return done();
      this.#heldIds.push(messageId as number);
      done(HOLD_ACKNOWLEDGEMENT);
    };
    this.ended = this.#watch();
    this.opened = new Promise((resolve, reject) => {
      this.#client.once('connect', () => resolve());
      this.ended.then(reject);
    });
  }

  /** The most messages that may be unacknowledged at once. */
  get sendWindow(): number {
    return Math.min(this.#client.serverProperties?.receiveMaximum ?? Infinity, LARGEST_SEND_WINDOW);
  }

  publish({ topic, payload, properties }: Publication, onAnswer: OnAnswer): void {
    this.#client.publishAsync(topic, payload, { qos: 1, properties }).then(
      () => onAnswer(),
      (error: Error) => {
        if (error instanceof ErrorWithReasonCode) return onAnswer(this.#refusal(`a message to ${topic}`, error.code));
        if (this.#socket.destroyed) return;
        // The package itself stops a message that breaks a limit which the broker has announced.
        const code = this.#client.serverProperties?.maximumQoS === 0 ? QOS_NOT_SUPPORTED : PACKET_TOO_LARGE;
        const fault = `${this.#broker} does not take this message to ${topic} (${error.message})`;
        onAnswer(new RefusedError(`${fault}: ${cureOf(code)}`, code));
      },
    );
  }

  subscribe(topic: string, onAnswer: OnAnswer): void {
    this.#client.subscribe(topic, { qos: 1, rh: SEND_NO_RETAINED }, (error, _granted, suback) => {
      const code = Number(suback?.granted[0]);
      if (code >= FIRST_FAILURE_CODE) onAnswer(this.#refusal(`a subscription to ${topic}`, code));
      else if (!error) onAnswer();
    });
  }

  /** Nothing waits for the answer: whatever still arrives on the topic finds no consumer. */
  unsubscribe(topic: string): void {
    this.#client.unsubscribe(topic);
  }

  acknowledgeHeld(): void {
    for (const messageId of this.#heldIds.splice(0)) {
      if (this.#socket.writable) this.#socket.write(generate({ cmd: 'puback', messageId }));
    }
  }

  /** The package's `end` is not used, because it waits for ever on a broker that has stopped answering. */
  async close(): Promise<void> {
    if (this.#client.connected && this.#socket.writable) this.#socket.end(generate({ cmd: 'disconnect' }));
    else this.#socket.destroy();
    const timer = setTimeout(() => this.#socket.destroy(), GOODBYE_MS);
    await this.ended;
    clearTimeout(timer);
  }

  #watch(): Promise<SkerryError> {
    let accepted = false;
    let refusal: RefusedError | undefined;
    let cause: Error | undefined;
    const fail = (error: Error): void => {
      cause ??= error;
      this.#socket.destroy();
    };
    this.#socket.on('error', fail);
    this.#client.on('error', fail);
    this.#client.on('disconnect', ({ reasonCode = 0 }) => fail(new Error(reasonOf(reasonCode))));
    this.#client.on('packetreceive', (packet) => {
      if (packet.cmd !== 'connack') return;
      const code = packet.reasonCode;
      if (code) refusal = this.#refusal('the connection', code, loginCureOf(code, this.#client.options.username));
      else accepted = true;
    });
    return new Promise((resolve) => {
      this.#client.once('close', () => {
        const fault = certificateFault(cause, OPTION_NAMES);
        if (fault) return resolve(new CertificateError(`cannot connect to ${this.#broker}: ${fault}`, { cause }));
        const why = cause ? causeOf(cause) : 'the socket closed';
        const message = accepted
          ? `lost the connection to ${this.#broker} (${why}): reconnecting; ${GAP}`
          : `cannot connect to ${this.#broker} (${why}): check the address, and that the broker runs`;
        resolve(refusal ?? new ConnectionError(message, { cause }));
      });
    });
  }

  #refusal(what: string, code: number, cure = cureOf(code)): RefusedError {
    return new RefusedError(`${this.#broker} refused ${what} (${reasonOf(code)}): ${cure}`, code);
  }
}
