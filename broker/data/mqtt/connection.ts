import type { IDisconnectPacket, ISubscribePacket, Packet } from 'mqtt-packet';
import { ByteReader } from '../../../wire/bytes.ts';
import type { Login } from '../../access/permit.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import { Message, type Qos } from '../../message.ts';
import type { Data } from '../data.ts';
import type { Farewell, Outlet } from '../outbound.ts';
import { mayPublish, mayReceive } from '../rights.ts';
import type { Session } from '../session.ts';
import type { Guest } from './arrival.ts';
import type { ClientSocket, SocketHandler } from './client-socket.ts';
import { PUBACK, PUBCOMP, PUBLISH, PUBREL, Reason, type Version, Violation } from './codes.ts';
import { generatePacket, parsePacket } from './cold-packets.ts';
import { readGiven, withDeliveryCount } from './delivery-counts.ts';
import { acceptance, type Extensions, refusal, type Terms } from './handshake.ts';
import { DUP, writeAcknowledgement } from './hot-packets.ts';
import { checkRequest } from './packet-shape.ts';
import { Publishing } from './publishing.ts';
import { MAX_BACKLOG_BYTES, Sender } from './sender.ts';
import { subscribe, unsubscribe } from './subscribe.ts';
import { VisitingBridge } from './visiting-bridge.ts';

/** With this much unsent, the session's queue waits. */
const CONGESTED_BYTES = 2 ** 20;
/** How long CONNACK waits for the members to have a will. */
const SHARING_MS = 200;
/** A disk that has begun to fail keeps out only the clients whose sessions need it. */
const WILL_SYNC_MS = 5000;

const FAREWELLS: Record<Farewell, number> = {
  'taken-over': Reason.sessionTakenOver,
  lost: Reason.failure,
  shutdown: Reason.serverShuttingDown,
  revoked: Reason.notAuthorized,
  mourned: Reason.administrativeAction,
  'logged-out': Reason.administrativeAction,
};

/** One MQTT client's connection, from the opening of its session to its close. It hands each packet to what handles it. */
export class Connection implements Outlet, SocketHandler {
  readonly session: Session;
  readonly login: Login;
  readonly piped: boolean;
  readonly window: number;
  readonly answerPrefix: string | undefined;
  readonly extensions: Extensions | undefined;
  readonly #explains: boolean;
  readonly #resumed: boolean;
  readonly #version: Version;
  readonly #bridge: boolean;
  readonly #peer: Terms['peer'];
  readonly #visitor: VisitingBridge | undefined;
  readonly #socket: ClientSocket;
  readonly #sender: Sender;
  readonly #publishing: Publishing;
  /** CONNACK has been sent. */
  #accepted = false;
  #waiting = false;
  #closed = false;
  #watch: Watch | undefined;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    { socket, terms, login, stamp, piped }: Guest,
    private readonly ended: () => void,
  ) {
    const opened = data.sessions.open({ ...terms, user: login.user, purpose: terms.extensions?.purpose, stamp });
    this.session = opened.session;
    this.#resumed = opened.resumed;
    this.login = login;
    this.piped = piped;
    this.window = terms.window;
    this.answerPrefix = terms.extensions?.answerPrefix;
    this.extensions = terms.extensions;
    this.#explains = terms.explains;
    this.#version = terms.version;
    this.#bridge = terms.bridge;
    this.#peer = terms.peer;
    if (terms.peer === 'mosquitto') this.#visitor = new VisitingBridge(context, data, this.session, opened.resumed);
    this.#socket = socket;
    this.#sender = new Sender(context, socket.writer, terms);
    this.#publishing = new Publishing(context, data, this.session, socket.writer, terms.version, this.#visitor);
    socket.splitter.maxPacketBytes = context.limits.maxPacketBytes;
    socket.handler = this;
  }

  get congested(): boolean {
    return this.#socket.writer.backlogBytes > CONGESTED_BYTES;
  }

  /** CONNACK follows once a persistent session or a will would outlive this broker. */
  begin({ terms }: Guest, accepted: () => void): void {
    const { context, data, session } = this;
    const { store } = context;
    const dissolves = this.extensions?.endEverywhere;
    data.holders.opened(session);
    if (dissolves) data.dissolutions.announce(session);
    const willed = data.wills.connected(session, this.#resumed, this.#permittedWill(terms)) && !store.failure;
    if (terms.keepAliveS > 0) this.#keepAlive(terms.keepAliveS * 1500);
    this.#wait((resume) => {
      const accept = (): void => {
        if (this.#accepted) return;
        patience?.cancel();
        if (session.ended) this.close('lost');
        this.#send(acceptance(context, terms, this.#resumed));
        if (this.#closed) return;
        this.#accepted = true;
        accepted();
        session.attach(this);
        data.groups.attendanceChanged(session);
        data.services.resumed(session);
        data.replays.resume(session);
        resume();
      };
      const patience = willed && !session.durable ? context.wheel.watch(WILL_SYNC_MS, accept) : undefined;
      if (willed) store.whenSynced(() => data.routing.members.whenShared(SHARING_MS, accept));
      else if (session.durable || dissolves) store.whenSynced(accept);
      else accept();
    });
  }

  read(): void {
    const { splitter, writer } = this.#socket;
    const message = new Message();
    this.#watch?.touch();
    if (splitter.hasMore) this.#visitor?.heard();
    try {
      while (!this.#waiting && !this.#closed && splitter.next()) this.#packet(message);
      this.drained();
      if (writer.backlogBytes > 4 * MAX_BACKLOG_BYTES) {
        throw new Violation(Reason.quotaExceeded, 'it sends and does not read the answers');
      }
    } catch (error) {
      this.#close(this.#socket.explain(error, this.session.name));
    }
  }

  drained(): void {
    if (!this.#closed) this.session.backlog?.pump();
  }

  closed(): void {
    if (!this.#waiting) this.#close();
  }

  /** The rules are asked again, since they may have changed while the message was queued. */
  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    const counted = message.attempts > 0 && this.extensions?.deliveryCounts ? withDeliveryCount(message) : message;
    if (!mayReceive(this.session.permit, message.topic)) return false;
    if (this.#peer && this.data.routing.isLocal(message.topic)) return false;
    this.#visitor?.sent(message);
    return this.#sender.send(counted, qos, packetId, duplicate);
  }

  has(message: Message): boolean {
    return this.#visitor?.has(message) ?? false;
  }

  keeps(topic: string): boolean {
    return this.#visitor?.replayed.has(topic) ?? false;
  }

  /** A message of the broker's own, which needs no subscription and no right. */
  tell(message: Message): void {
    if (!this.#closed) this.#sender.send(message, 0, 0, false);
  }

  release(packetId: number): void {
    writeAcknowledgement(this.#socket.writer.now, PUBREL, packetId, Reason.success, this.#version);
  }

  close(farewell: Farewell): void {
    if (this.#accepted) this.#close(FAREWELLS[farewell]);
    else this.#close(farewell === 'shutdown' ? undefined : Reason.serverUnavailable);
  }

  #permittedWill({ will }: Terms): Terms['will'] {
    const { counters, warnings } = this.context;
    const { name } = this.session;
    if (!will || mayPublish(this.session.permit, will.topic)) return will;
    counters.denied++;
    warnings.warn(`denied ${name}`, `${name} may not publish to ${JSON.stringify(will.topic)}, so it has no will`);
    return undefined;
  }

  /** Reads nothing more until `until` calls back. */
  #wait(until: (resume: () => void) => void): void {
    const socket = this.#socket;
    this.#waiting = true;
    socket.stream.pause();
    until(() =>
      this.context.clock.defer(() => {
        this.#waiting = false;
        this.read();
        if (!this.#waiting) socket.stream.resume();
        if (socket.gone) this.closed();
      }),
    );
  }

  #waitForDisk(): void {
    const { store } = this.context;
    if (store.congested) this.#wait((resume) => store.whenSynced(resume));
  }

  /** [MQTT-3.1.2-22] */
  #keepAlive(timeoutMs: number): void {
    this.#watch = this.context.wheel.watch(timeoutMs, () => {
      if (this.#waiting) this.#keepAlive(timeoutMs);
      else this.#close(Reason.keepAliveTimeout);
    });
  }

  #packet(message: Message): void {
    const { buffer, start, bodyStart, end } = this.#socket.splitter;
    const type = (buffer[start] as number) >> 4;
    // MQTT 3.1 marks any packet that it sends again.
    if (this.#version === 3 && type !== PUBLISH) buffer[start] = (buffer[start] as number) & ~DUP;
    const header = buffer[start] as number;
    if (type === PUBLISH) this.#publish(header, new ByteReader(buffer, bodyStart, end), message);
    else if (type >= PUBACK && type <= PUBCOMP) {
      this.#publishing.acknowledgement(header, new ByteReader(buffer, bodyStart, end));
    } else this.#request(buffer.subarray(start, end));
  }

  #publish(header: number, reader: ByteReader, message: Message): void {
    const outcome = this.#publishing.publish(header, reader, message);
    if (outcome === 'deferred') {
      this.#socket.splitter.unread();
      this.#wait((resume) => this.context.wheel.watch(0, resume));
    } else if (outcome === 'stored' || outcome === 'unordered' || (message.qos > 0 && outcome === 'sent'))
      this.#waitForDisk();
  }

  #request(bytes: Buffer): void {
    const packet = parsePacket(bytes, this.#version);
    checkRequest(bytes, this.#version);
    if (packet.cmd === 'subscribe') this.#subscribe(packet);
    else if (packet.cmd === 'unsubscribe') {
      unsubscribe(this.data, this.session, packet, (answer) => this.#whenStored(() => this.#send(answer)));
    } else if (packet.cmd === 'pingreq') this.#send({ cmd: 'pingresp' });
    else if (packet.cmd === 'disconnect') this.#disconnect(packet);
    else throw new Violation(Reason.protocolError, `it sent ${packet.cmd.toUpperCase()} out of turn`);
  }

  #subscribe(packet: ISubscribePacket): void {
    const terms = { version: this.#version, bridge: this.#bridge, explains: this.#explains };
    subscribe(this.context, this.data, this.session, packet, terms, (answer, sequels) =>
      this.#whenStored(() => {
        this.#send(answer);
        for (const sequel of sequels) {
          if (this.#visitor) this.#visitor.afterReplay(sequel);
          else sequel();
        }
      }),
    );
    this.#waitForDisk();
  }

  /** Only a normal disconnection withdraws the will [MQTT-3.14.4-3]. */
  #disconnect(packet: IDisconnectPacket): void {
    const { properties, reasonCode = Reason.success } = packet;
    const { session, data } = this;
    const expiryS = properties?.sessionExpiryInterval ?? session.expiryS;
    if (expiryS > 0 && session.expiryS === 0) {
      throw new Violation(Reason.protocolError, 'a session that ends with its connection cannot be prolonged');
    }
    if (reasonCode === Reason.success) data.wills.withdraw(session.clientId);
    data.sessions.setExpiry(session, expiryS);
    this.#close(undefined, packet);
  }

  #whenStored(action: () => void): void {
    if (this.session.durable) this.context.store.whenSynced(action);
    else action();
  }

  #send(packet: Packet | undefined): void {
    if (!packet || this.#closed) return;
    const bytes = generatePacket(packet, this.#version);
    // [MQTT-3.1.2-24]
    if (bytes.length <= this.#sender.maxPacketBytes) this.#socket.writer.now.bytes(bytes);
    else this.#close(packet.cmd === 'connack' ? undefined : Reason.packetTooLarge);
  }

  #close(reason?: number, disconnect?: IDisconnectPacket): void {
    if (this.#closed) return;
    const { session, data } = this;
    if (reason !== undefined && !this.#accepted) this.#send(refusal(reason, this.#version));
    else if (reason !== undefined && this.#version === 5) {
      this.#socket.writer.acknowledgements(false).bytes(generatePacket({ cmd: 'disconnect', reasonCode: reason }, 5));
    }
    this.#closed = true;
    this.#watch?.cancel();
    this.#publishing.acknowledgements.discard();
    this.#socket.end();
    this.ended();
    if (session.ended) return;
    this.#visitor?.closed();
    if (this.#accepted && this.extensions?.deliveryCounts) session.backlog?.countAttempts(readGiven(disconnect));
    data.sessions.leave(session);
    data.wills.lost(session.clientId);
  }
}
