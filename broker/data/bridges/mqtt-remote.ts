import { type IClientOptions, MqttClient } from 'mqtt';
import type { IConnackPacket, IPublishPacket, ISubackPacket, Packet } from 'mqtt-packet';
import { userProperty } from '../../../topics/typed-properties.ts';
import { SetupError } from '../../../wire/errors.ts';
import { ignore } from '../../../wire/ignore.ts';
import { DISCONNECT, PUBACK, Reason } from '../mqtt/codes.ts';
import { explainCode } from './reasons.ts';
import {
  BRIDGE_PROPERTY,
  BROKER_PROPERTY,
  type Ending,
  type Greeting,
  type Hello,
  type Remote,
  type RemoteListener,
} from './remote.ts';
import type { BridgeSettings } from './settings.ts';
import { openTransport, readSecrets, type Transport } from './transport.ts';

const SESSION_EXPIRY_S = 30 * 24 * 3600;
const RECEIVE_MAXIMUM = 1024;
const CONGESTED_BYTES = 2 ** 20;
const LINGER_MS = 1000;
/** The bridge has its own deadlines, which allow for a slow link and a stalled event loop. */
const NEVER_MS = 2 ** 31 - 1;
const CLOSED = 'the remote closed the connection';
/** Given an error, the package writes no PUBACK and goes on reading. */
const HOLD_ACKNOWLEDGEMENT = new Error('acknowledged later');

/** A connection by the `mqtt` package. Each has a client of its own, so that the package has nothing to resend. */
export class MqttRemote implements Remote {
  // Both are there unless it has ended at once.
  #client!: MqttClient;
  #transport: Transport | undefined;
  #over = false;

  constructor(
    bridge: BridgeSettings,
    hello: Hello,
    private readonly listener: RemoteListener,
  ) {
    try {
      this.#open(bridge, hello);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      setImmediate(() => this.#end({ reason: error.message }));
    }
  }

  get bytesRead(): number {
    return this.#transport?.socket.bytesRead ?? 0;
  }

  get congested(): boolean {
    return this.#client.stream.writableLength > CONGESTED_BYTES;
  }

  subscribe(filter: string, qos: 0 | 1, answered: (code: number) => void): void {
    this.#client.subscribe(filter, { qos, nl: true, rap: true }, (_error, _granted, packet) => {
      if (!this.#over && packet) answered((packet as ISubackPacket).granted[0] as number);
    });
  }

  unsubscribe(filter: string, answered: () => void): void {
    this.#client.unsubscribe(filter, (_error, packet) => !this.#over && packet && answered());
  }

  publish({ topic, payload, qos, retain, properties }: IPublishPacket, answered: (code: number) => void): void {
    // With a callback, each QoS 0 message would wait for the socket to drain.
    const checked = qos > 0 || this.#mayBeTooLarge(topic, payload, properties);
    const done = (error?: Error & { code?: number | string }): void => {
      if (this.#over || (qos === 0 && !error)) return;
      // An error of the package's own is for the one limit that the bridge leaves to it.
      answered(!error ? Reason.success : typeof error.code === 'number' ? error.code : Reason.packetTooLarge);
    };
    this.#client.publish(topic, payload, { qos, retain, properties }, checked ? done : undefined);
  }

  acknowledge(packetId: number): void {
    if (!this.#over) this.#client.stream.write(Buffer.of(PUBACK << 4, 2, packetId >> 8, packetId & 255));
  }

  ping(): void {
    this.#client.sendPing();
  }

  close(): void {
    if (this.#over || !this.#client?.connected) return void this.abort();
    this.#over = true;
    this.#client.stream.end(Buffer.of(DISCONNECT << 4, 0));
    setTimeout(() => this.abort(), LINGER_MS).unref();
  }

  /** After an ordinary close the system would go on sending, and double what the next connection sends again. */
  abort(): void {
    this.#over = true;
    if (!this.#transport) return;
    const { tcp, socket } = this.#transport;
    this.#transport = undefined;
    if (!tcp.connecting && !tcp.destroyed && !socket.destroyed && !socket.writableEnded) tcp.resetAndDestroy();
    this.#client.end(true);
    socket.destroy();
  }

  #open(bridge: BridgeSettings, { dialect, clientId, maxPacketBytes }: Hello): void {
    const { listener } = this;
    const secrets = readSecrets(bridge);
    const transport = openTransport(bridge, secrets, () => this.#over || listener.reached());
    const properties = {
      sessionExpiryInterval: SESSION_EXPIRY_S,
      receiveMaximum: RECEIVE_MAXIMUM,
      maximumPacketSize: maxPacketBytes,
      userProperties: { [BRIDGE_PROPERTY]: 'true' },
    };
    const options: IClientOptions = {
      ...(dialect === 'v5' ? { protocolVersion: 5, properties } : { protocolVersion: 4 }),
      ...{ clientId, username: bridge.username, password: secrets.password, clean: false },
      ...{ manualConnect: true, keepalive: 0, connectTimeout: NEVER_MS, reconnectPeriod: 0, resubscribe: false },
      // Its debug output would show the password.
      log: ignore,
      writeCache: false,
    };
    const client = new MqttClient(() => transport.stream, options);
    [this.#client, this.#transport] = [client, transport];
    // The package has no option for the bit, and with a keep-alive it would break off a large message on a slow link.
    client.once('packetsend', (packet) => {
      Object.assign(packet, { keepalive: bridge.keepAliveS, bridgeMode: dialect === 'private' });
    });
    client.handleMessage = (packet, done) => {
      if (!this.#over) listener.message(packet);
      // QoS 2 comes only from a session that another client has left, and has been acknowledged already.
      done(packet.qos === 1 ? HOLD_ACKNOWLEDGEMENT : undefined);
    };
    client.on('packetreceive', (packet) => this.#over || this.#received(packet));
    client.on('connect', (packet) => this.#over || listener.greeted(greetingOf(packet)));
    const fail = (error: Error): void => this.#end({ reason: describe(error) });
    for (const source of new Set([transport.tcp, transport.socket, transport.stream])) source.on('error', fail);
    client.on('error', fail);
    // The package works off what it has read over several ticks, and the last packet may say why.
    const closed = (): void => void setImmediate(() => this.#end({ reason: CLOSED }));
    transport.stream.on('end', closed).on('close', closed);
    transport.stream.on('drain', () => this.#over || listener.drained());
    client.connect();
  }

  #received(packet: Packet): void {
    if (packet.cmd === 'pingresp') this.listener.ponged();
    if (packet.cmd !== 'connack' && packet.cmd !== 'disconnect') return;
    const code = packet.reasonCode ?? (packet as IConnackPacket).returnCode ?? 0;
    if (packet.cmd === 'disconnect') this.#end({ reason: `the remote disconnected (${explainCode(code)})`, code });
    else if (code > 0) this.#end({ reason: `the remote refused the connection (${explainCode(code)})`, code });
  }

  #mayBeTooLarge(topic: string, payload: string | Buffer, properties: IPublishPacket['properties']): boolean {
    const limit = this.#client.serverProperties?.maximumPacketSize;
    return limit !== undefined && payload.length + 3 * JSON.stringify([topic, properties]).length > limit;
  }

  #end(ending: Ending): void {
    if (this.#over) return;
    this.abort();
    this.listener.ended(ending);
  }
}

function greetingOf({ sessionPresent, properties = {} }: IConnackPacket): Greeting {
  return {
    resumed: sessionPresent,
    window: properties.receiveMaximum,
    maxQos: properties.maximumQoS,
    retains: properties.retainAvailable,
    keepAliveS: properties.serverKeepAlive,
    broker: userProperty(properties, BROKER_PROPERTY),
  };
}

function describe(error: Error & { code?: unknown; reason?: string }): string {
  const code = String(error.code);
  if (code === 'EPIPE' || code === 'ECONNRESET') return CLOSED;
  // OpenSSL's own text names its source files.
  const text = error.reason ?? /SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? (error.message || code);
  if (text === 'wrong version number') return 'it does not speak TLS on that port: check the url';
  if (code === String(Reason.malformedPacket)) return `what it says is not MQTT (${text}): check the url`;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return `its certificate is for another name (${text}): set tls_server_name`;
  if (/SELF_SIGNED|UNABLE_TO_(GET|VERIFY)/.test(code)) return `its certificate is not trusted (${text}): set tls_ca`;
  return text;
}
