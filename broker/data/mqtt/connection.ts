import type { IConnectPacket, IDisconnectPacket, Packet } from 'mqtt-packet';
import { ByteReader, MalformedError, varintBytes } from '../../../wire/bytes.ts';
import { SetupError } from '../../../wire/errors.ts';
import type { Stream } from '../../../wire/network.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import { Message, type Qos } from '../../message.ts';
import type { Data } from '../data.ts';
import type { Farewell, Outlet } from '../outbound.ts';
import type { Session } from '../session.ts';
import { CONNECT, PUBACK, PUBCOMP, PUBLISH, PUBREL, Reason, type Version, Violation } from './codes.ts';
import { generatePacket, parsePacket } from './cold-packets.ts';
import { acceptance, agreeTerms, refusal } from './handshake.ts';
import { publishBodyBytes, writeAcknowledgement, writePublishHead } from './hot-packets.ts';
import { PacketSplitter } from './packet-splitter.ts';
import { Publishing } from './publishing.ts';
import { SocketWriter } from './socket-writer.ts';
import { subscribe, unsubscribe } from './subscribe.ts';

const CONNECT_MS = 10_000;
const MAX_CONNECT_BYTES = 2 ** 20;
/** With this much unsent, the session's queue waits. */
const CONGESTED_BYTES = 2 ** 20;
/** With this much unsent, QoS 0 is dropped. */
const MAX_BACKLOG_BYTES = 32 * 2 ** 20;

const FAREWELLS: Record<Farewell, number> = {
  'taken-over': Reason.sessionTakenOver,
  lost: Reason.failure,
  shutdown: Reason.serverShuttingDown,
};

/** What the connections of a door share. */
export interface Door {
  context: Context;
  data: Data;
  /** By client id, from CONNECT on. */
  connected: Map<string, Connection>;
  /** False once the broker is stopping. */
  open: boolean;
}

/** One MQTT client's connection, from CONNECT to its close. It hands each packet to what handles it. */
export class Connection implements Outlet {
  window = 0;
  #version: Version = 4;
  #maxPacketBytes = 0;
  #session: Session | undefined;
  #publishing: Publishing | undefined;
  /** CONNACK has been sent. */
  #accepted = false;
  #waiting = false;
  /** The client left while its packets were waiting. */
  #gone = false;
  #closed = false;
  #watch: Watch | undefined;
  readonly #splitter = new PacketSplitter(MAX_CONNECT_BYTES);
  readonly #writer: SocketWriter;

  constructor(
    private readonly door: Door,
    private readonly stream: Stream,
  ) {
    const pump = (): void => this.#session?.outbound?.pump();
    this.#writer = new SocketWriter(door.context, stream, pump);
    this.#watch = door.context.wheel.watch(CONNECT_MS, () => this.#close());
    stream.on('data', (bytes) => {
      if (this.#closed) return;
      if (this.#session) this.#watch?.touch();
      this.#splitter.push(bytes);
      this.#read();
    });
    stream.on('drain', pump);
    stream.on('close', () => {
      // What the client sent before it left still counts, also if it has to wait.
      if (this.#waiting) this.#gone = true;
      else this.#close();
    });
  }

  get congested(): boolean {
    return this.#writer.backlogBytes > CONGESTED_BYTES;
  }

  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    const { counters } = this.door.context;
    if (this.#tooLarge(message, qos) || (qos === 0 && this.#writer.backlogBytes > MAX_BACKLOG_BYTES)) {
      counters.dropped++;
      return false;
    }
    writePublishHead(this.#writer.now, message, qos, packetId, duplicate, this.#version);
    this.#writer.payload(message);
    counters.delivered++;
    return true;
  }

  release(packetId: number): void {
    writeAcknowledgement(this.#writer.now, PUBREL, packetId, Reason.success, this.#version);
  }

  close(farewell: Farewell): void {
    this.#close(this.#accepted ? FAREWELLS[farewell] : Reason.serverUnavailable);
  }

  /** [MQTT-3.1.2-25] */
  #tooLarge(message: Message, qos: Qos): boolean {
    if (this.#maxPacketBytes === Number.POSITIVE_INFINITY) return false;
    const bodyBytes = publishBodyBytes(message, qos, this.#version);
    return 1 + varintBytes(bodyBytes) + bodyBytes > this.#maxPacketBytes;
  }

  #read(): void {
    const { counters, logger, warnings } = this.door.context;
    const message = new Message();
    try {
      while (!this.#waiting && !this.#closed && this.#splitter.next()) this.#packet(message);
      this.#session?.outbound?.pump();
      if (this.#writer.backlogBytes > 4 * MAX_BACKLOG_BYTES) {
        throw new Violation(Reason.quotaExceeded, 'it sends and does not read the answers');
      }
    } catch (error) {
      if (error instanceof SetupError) throw error;
      const client = this.#session ? `client ${JSON.stringify(this.#session.clientId)}` : 'a new connection';
      if (error instanceof MalformedError) counters.malformedPackets++;
      if (error instanceof MalformedError || error instanceof Violation) {
        warnings.warn(client, `closing ${client}: ${error.message}`);
      } else logger.error(`closing ${client}: ${(error as Error).stack}`);
      this.#close(error instanceof Violation ? error.reason : Reason.malformedPacket);
    }
  }

  /** Reads nothing more until `until` calls back. */
  #wait(until: (resume: () => void) => void): void {
    this.#waiting = true;
    this.stream.pause();
    until(() =>
      this.door.context.clock.defer(() => {
        this.#waiting = false;
        this.#watch?.touch();
        this.stream.resume();
        this.#read();
        if (this.#gone && !this.#waiting) this.#close();
      }),
    );
  }

  #waitForDisk(): void {
    const { store } = this.door.context;
    if (store.congested) this.#wait((resume) => store.whenSynced(resume));
  }

  #packet(message: Message): void {
    const { buffer, start, bodyStart, end } = this.#splitter;
    const header = buffer[start] as number;
    const type = header >> 4;
    const session = this.#session;
    const publishing = this.#publishing;
    if (!session || !publishing) {
      if (type !== CONNECT) throw new Violation(Reason.protocolError, 'its first packet is not CONNECT');
      const bytes = buffer.subarray(start, end);
      this.#connect(parsePacket(bytes, this.#version) as IConnectPacket, bytes);
    } else if (type === PUBLISH) {
      this.#publish(publishing, header, new ByteReader(buffer, bodyStart, end), message);
    } else if (type >= PUBACK && type <= PUBCOMP) {
      publishing.acknowledgement(header, new ByteReader(buffer, bodyStart, end));
    } else this.#request(session, buffer.subarray(start, end));
  }

  #connect(packet: IConnectPacket, bytes: Buffer): void {
    const { context, data, connected } = this.door;
    this.#version = packet.protocolVersion ?? 4;
    const terms = agreeTerms(context, packet, bytes);
    const stored = terms.expiryS > 0 || data.sessions.isDurable(terms.clientId);
    if (!this.door.open) throw new Violation(Reason.serverUnavailable, 'the broker is stopping');
    if (stored && context.store.failure) throw new Violation(Reason.serverUnavailable, 'its session cannot be stored');
    this.window = terms.window;
    this.#maxPacketBytes = terms.maxPacketBytes;
    this.#splitter.maxPacketBytes = context.limits.maxPacketBytes;
    this.#watch?.cancel();
    this.#watch = undefined;
    if (terms.keepAliveS > 0) this.#keepAlive(terms.keepAliveS * 1500);

    connected.get(terms.clientId)?.close('taken-over');
    connected.set(terms.clientId, this);
    const { session, resumed } = data.sessions.open(terms.clientId, terms.cleanStart, terms.expiryS);
    this.#session = session;
    this.#publishing = new Publishing(context, data, session, this.#writer, this.#version);
    const accept = (): void => {
      if (this.#closed) return;
      this.#accepted = true;
      this.#send(acceptance(context, terms, resumed && this.#version > 3));
      if (session.ended) this.close('lost');
      else session.attach(this);
    };
    if (!stored) accept();
    else {
      this.#wait((resume) =>
        context.store.whenSynced(() => {
          accept();
          resume();
        }),
      );
    }
  }

  /** [MQTT-3.1.2-22] */
  #keepAlive(timeoutMs: number): void {
    this.#watch = this.door.context.wheel.watch(timeoutMs, () => {
      if (this.#waiting) this.#keepAlive(timeoutMs);
      else this.#close(Reason.keepAliveTimeout);
    });
  }

  #publish(publishing: Publishing, header: number, reader: ByteReader, message: Message): void {
    const { context, data } = this.door;
    const outcome = data.routing.ready ? publishing.publish(header, reader, message) : 'deferred';
    if (outcome === 'deferred') {
      this.#splitter.unread();
      this.#wait((resume) => (data.routing.ready ? context.wheel.watch(0, resume) : data.routing.whenReady(resume)));
    } else if (message.qos > 0 && outcome !== 'unwanted') this.#waitForDisk();
  }

  #request(session: Session, bytes: Buffer): void {
    const { data } = this.door;
    const packet = parsePacket(bytes, this.#version);
    if (packet.cmd === 'subscribe') {
      const answer = subscribe(data.table, session, packet, bytes, this.#version);
      data.routing.whenKnown(() => this.#sendWhenStored(session, answer));
      this.#waitForDisk();
    } else if (packet.cmd === 'unsubscribe') {
      this.#sendWhenStored(session, unsubscribe(data.table, session, packet, bytes));
    } else if (packet.cmd === 'pingreq') this.#send({ cmd: 'pingresp' });
    else if (packet.cmd === 'disconnect') this.#disconnect(session, packet);
    else throw new Violation(Reason.protocolError, `it sent ${packet.cmd.toUpperCase()} out of turn`);
  }

  #disconnect(session: Session, { properties }: IDisconnectPacket): void {
    const expiryS = properties?.sessionExpiryInterval ?? session.expiryS;
    if (Array.isArray(expiryS) || (expiryS > 0 && session.expiryS === 0)) {
      throw new Violation(Reason.protocolError, 'a session that ends with its connection cannot be prolonged');
    }
    this.door.data.sessions.setExpiry(session, expiryS);
    this.#close();
  }

  #sendWhenStored(session: Session, packet: Packet): void {
    if (session.durable) this.door.context.store.whenSynced(() => this.#send(packet));
    else this.#send(packet);
  }

  #send(packet: Packet | undefined): void {
    if (packet && !this.#closed) this.#writer.now.bytes(generatePacket(packet, this.#version));
  }

  #close(reason?: number): void {
    if (this.#closed) return;
    if (reason !== undefined && !this.#accepted) this.#send(refusal(reason, this.#version));
    else if (reason !== undefined && this.#version === 5) {
      this.#writer.acknowledgements(false).bytes(generatePacket({ cmd: 'disconnect', reasonCode: reason }, 5));
    }
    this.#closed = true;
    this.#watch?.cancel();
    this.#writer.end();
    const session = this.#session;
    this.#session = undefined;
    if (!session) return;
    this.door.connected.delete(session.clientId);
    this.door.data.sessions.leave(session);
  }
}
