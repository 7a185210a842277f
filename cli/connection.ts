import type { Socket } from 'node:net';
import { connect, type IConnackPacket, type MqttClient, ReasonCodes } from 'mqtt';
import { NoBrokerError } from '../client-jms-shim/errors.ts';
import { findBroker } from '../client-jms-shim/find-broker.ts';
import { type Endpoint, formatEndpoint } from '../wire/address.ts';
import { SetupError } from '../wire/errors.ts';

const CONNECT_TIMEOUT_MS = 10_000;

/**
 * A command's one MQTT connection. It does not reconnect: that would hide from a script that messages were missed.
 */
export class Connection {
  readonly client: MqttClient;
  readonly address: string;
  #maxPacketBytes: number | undefined;
  #cause = 'it closed the connection';
  #closed = false;
  readonly #waiting = new Set<() => void>();

  private constructor(endpoint: Endpoint) {
    this.address = formatEndpoint(endpoint);
    this.client = connect({ ...endpoint, protocolVersion: 5, reconnectPeriod: 0, connectTimeout: CONNECT_TIMEOUT_MS });
    (this.client.stream as Socket).setNoDelay(true);
    this.client.on('error', (error) => {
      this.#cause = 'code' in error && typeof error.code === 'string' ? error.code : error.message;
      this.client.stream.destroy();
    });
    this.client.on('disconnect', ({ reasonCode = 0, properties }) => {
      this.#cause = properties?.reasonString ?? ReasonCodes[reasonCode as keyof typeof ReasonCodes];
    });
    this.client.on('close', () => {
      this.#closed = true;
      for (const fail of this.#waiting) fail();
    });
  }

  /** Connects to the given broker, else to this host's, else to one on the LAN. */
  static async open(endpoint: Endpoint | undefined): Promise<Connection> {
    const connection = new Connection(endpoint ?? (await findBroker().catch(refuseWithoutBroker)));
    const accepted = new Promise<IConnackPacket>((resolve) => connection.client.once('connect', resolve));
    try {
      connection.#maxPacketBytes = (await connection.whileOpen(accepted)).properties?.maximumPacketSize;
    } catch {
      throw new SetupError(
        `cannot connect to a broker at ${connection.address} (${connection.#cause}): start one with "skerry broker", or check --host and --port`,
      );
    }
    return connection;
  }

  async publish(topic: string, payload: string | Buffer, qos: 0 | 1 | 2): Promise<void> {
    const packetBytes = publishPacketBytes(topic, payload, qos);
    if (this.#maxPacketBytes !== undefined && packetBytes > this.#maxPacketBytes) {
      throw new SetupError(
        `the message makes a packet of ${packetBytes} bytes, and the broker at ${this.address} takes ${this.#maxPacketBytes}: send less, or raise its --max-packet-bytes`,
      );
    }
    await this.#request(`the message to ${topic}`, this.client.publishAsync(topic, payload, { qos }));
  }

  async subscribe(filters: string[], qos: 0 | 1 | 2): Promise<void> {
    await this.#request(`the subscription to ${filters.join(', ')}`, this.client.subscribeAsync(filters, { qos }));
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

  close(): Promise<void> {
    return this.client.endAsync(this.#closed);
  }

  #request(what: string, answer: Promise<unknown>): Promise<unknown> {
    return this.whileOpen(
      answer.catch((error: Error) => {
        throw new SetupError(`the broker at ${this.address} did not take ${what} (${error.message}): see its log`);
      }),
    );
  }
}

function refuseWithoutBroker(error: unknown): never {
  throw error instanceof NoBrokerError ? new SetupError(error.message) : error;
}

/** The size of an MQTT 5 PUBLISH without properties. */
function publishPacketBytes(topic: string, payload: string | Buffer, qos: 0 | 1 | 2): number {
  const remainingBytes = 2 + Buffer.byteLength(topic) + 2 * qos + 1 + Buffer.byteLength(payload);
  return 1 + Math.ceil(remainingBytes.toString(2).length / 7) + remainingBytes;
}
