import type { IDisconnectPacket, ISubscribePacket, Packet } from 'mqtt-packet';
import type { Login } from '../../access/permit.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Message, Qos } from '../../message.ts';
import type { Data } from '../data.ts';
import type { Pace } from '../lanes/pace.ts';
import type { Farewell, Outlet } from '../outlet.ts';
import { mayPublish, mayReceive, noteDenial } from '../rights.ts';
import type { Session } from '../session.ts';
import type { Guest } from './arrival.ts';
import { PUBREL, Reason, type Version, Violation } from './codes.ts';
import { generatePacket } from './cold-packets.ts';
import { readGiven, withDeliveryCount } from './delivery-counts.ts';
import { explain } from './explain.ts';
import { acceptance, type Extensions, refusal, type Terms } from './handshake.ts';
import { writeAcknowledgement } from './hot-packets.ts';
import type { Instructions } from './instructions.ts';
import type { Line, PacketHandler } from './line.ts';
import { Publishing } from './publishing.ts';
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
export class Connection implements Outlet, PacketHandler {
  readonly session: Session;
  readonly login: Login;
  readonly piped: boolean;
  readonly address: string | undefined;
  readonly window: number;
  readonly answerPrefix: string | undefined;
  readonly extensions: Extensions | undefined;
  readonly #explains: boolean;
  readonly #resumed: boolean;
  readonly #version: Version;
  readonly #bridge: boolean;
  readonly #maxPacketBytes: number;
  readonly peer: Terms['peer'];
  readonly #visitingBridge: VisitingBridge | undefined;
  readonly #publishing: Publishing;
  /** CONNACK has been sent. */
  #accepted = false;
  #closed = false;
  /** How many messages its lane's pace has allowed it, and it has not published yet. */
  #allowed = 0;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    readonly line: Line,
    { terms, login, stamp, piped, address, badge }: Guest,
    private readonly ended: (connection: Connection) => void,
  ) {
    const opened = data.sessions.open({ ...terms, user: login.user, purpose: terms.extensions?.purpose, stamp });
    this.session = opened.session;
    this.#resumed = opened.resumed;
    this.login = login;
    this.piped = piped;
    this.address = address;
    // Most say nothing that the session does not, and a broker has tens of thousands.
    this.session.badge = badge.port === undefined && badge.user === (login.user ?? undefined) ? undefined : badge;
    this.window = terms.window;
    this.answerPrefix = terms.extensions?.answerPrefix;
    this.extensions = terms.extensions;
    this.#explains = terms.explains;
    this.#version = terms.version;
    this.#bridge = terms.bridge;
    this.#maxPacketBytes = terms.maxPacketBytes;
    this.peer = terms.peer;
    if (terms.peer === 'mosquitto')
      this.#visitingBridge = new VisitingBridge(context, data, this.session, opened.resumed);
    this.#publishing = new Publishing(context, data, this.session, line, terms.version, this.#visitingBridge);
  }

  get congested(): boolean {
    return this.line.backlogBytes > CONGESTED_BYTES;
  }

  /** CONNACK follows once a persistent session or a will would outlive this broker. */
  begin({ terms }: Guest, accepted: () => void): void {
    const { context, data, session } = this;
    const { store } = context;
    const dissolves = this.extensions?.endEverywhere;
    data.holders.opened(session);
    if (dissolves) data.dissolutions.announce(session);
    const willed = data.wills.connected(session, this.#resumed, this.#permittedWill(terms)) && !store.failure;
    let patience: Watch | undefined;
    const accept = (): void => {
      patience?.cancel();
      if (!this.#accepted) this.#accept(terms, accepted);
    };
    const whenSafe = (): void => {
      if (willed && !session.durable) patience = context.wheel.watch(WILL_SYNC_MS, accept);
      if (willed) store.whenSynced(() => data.routing.members.whenShared(SHARING_MS, accept));
      else if (session.durable || dissolves) store.whenSynced(accept);
      else accept();
    };
    this.line.open(this, () => data.shortCuts.whenHeeded(whenSafe));
  }

  heard(): void {
    this.#visitingBridge?.heard();
  }

  publish(message: Message, packetId: number, instructions: Instructions | undefined): boolean {
    const { lane } = this.session;
    if (lane?.pace && !this.#mayGoOn(lane.pace)) return false;
    const outcome = this.#publishing.publish(message, packetId, instructions);
    if (outcome === 'deferred') this.#wait((resume) => this.context.wheel.watch(0, resume));
    else if (outcome === 'stored' || outcome === 'unordered' || (message.qos > 0 && outcome === 'sent'))
      this.#waitForDisk();
    return outcome !== 'deferred';
  }

  acknowledgement(type: number, packetId: number, reason: number): void {
    this.#publishing.acknowledgement(type, packetId, reason);
  }

  request(packet: Packet): void {
    if (packet.cmd === 'subscribe') this.#subscribe(packet);
    else if (packet.cmd === 'unsubscribe') {
      unsubscribe(this.data, this.session, packet, (answer) => this.#whenInForce(() => this.#send(answer)));
    } else if (packet.cmd === 'pingreq') this.#send({ cmd: 'pingresp' });
    else if (packet.cmd === 'disconnect') this.#disconnect(packet);
    else throw new Violation(Reason.protocolError, `it sent ${packet.cmd.toUpperCase()} out of turn`);
  }

  drained(): void {
    if (!this.#closed) this.session.backlog?.pump();
  }

  failed(error: unknown): void {
    this.#close(explain(this.context, error, this.session.name));
  }

  closed(silent: boolean): void {
    this.#close(silent ? Reason.keepAliveTimeout : undefined);
  }

  /** The rules are asked again, since they may have changed while the message was queued. */
  send(message: Message, qos: Qos, packetId: number, duplicate: boolean): boolean {
    const counted = message.attempts > 0 && this.extensions?.deliveryCounts ? withDeliveryCount(message) : message;
    if (!mayReceive(this.session.permit, message.topic)) return false;
    if (this.peer && this.data.routing.isLocal(message.topic)) return false;
    this.#visitingBridge?.sent(message);
    return this.line.send(counted, qos, packetId, duplicate);
  }

  has(message: Message): boolean {
    return this.#visitingBridge?.has(message) ?? false;
  }

  keeps(topic: string): boolean {
    return this.#visitingBridge?.replayed.has(topic) ?? false;
  }

  /** A message of the broker's own, which needs no subscription and no right. */
  tell(message: Message): void {
    if (!this.#closed) this.line.send(message, 0, 0, false);
  }

  heldBack(): void {
    this.data.shortCuts.sessionChanged(this.session);
  }

  release(packetId: number): void {
    writeAcknowledgement(this.line.now, PUBREL, packetId, Reason.success, this.#version);
  }

  close(farewell: Farewell): void {
    if (this.#accepted) this.#close(FAREWELLS[farewell]);
    else this.#close(farewell === 'shutdown' ? undefined : Reason.serverUnavailable);
  }

  #permittedWill({ will }: Terms): Terms['will'] {
    const { name } = this.session;
    if (!will || mayPublish(this.session.permit, will.topic)) return will;
    noteDenial(this.context, name, `${name} may not publish to ${JSON.stringify(will.topic)}, so it has no will`);
    return undefined;
  }

  #accept(terms: Terms, accepted: () => void): void {
    const { context, data, session } = this;
    if (session.ended) this.close('lost');
    this.#send(acceptance(context, terms, this.#resumed));
    if (this.#closed) return;
    this.#accepted = true;
    accepted();
    session.attach(this);
    data.groups.attendanceChanged(session);
    data.services.resumed(session);
    data.replays.resume(session);
    this.#wait((resume) => resume());
  }

  /** Reads nothing more until `until` calls back. */
  #wait(until: (resume: () => void) => void): void {
    this.line.pause();
    until(() => this.context.clock.defer(() => this.#closed || this.line.resume()));
  }

  #waitForDisk(): void {
    const { store } = this.context;
    if (store.congested || this.session.lane?.overdrawn) this.#wait((resume) => store.whenSynced(resume));
  }

  #mayGoOn(pace: Pace): boolean {
    if (this.#allowed > 0) {
      this.#allowed--;
      return true;
    }
    if (pace.take()) return true;
    this.#wait((resume) =>
      pace.wait((count) => {
        this.#allowed = count;
        resume();
      }),
    );
    return false;
  }

  #subscribe(packet: ISubscribePacket): void {
    const terms = { version: this.#version, bridge: this.#bridge, explains: this.#explains };
    subscribe(this.context, this.data, this.session, packet, terms, (answer, sequels) =>
      this.#whenInForce(() => {
        this.#send(answer);
        for (const sequel of sequels) {
          if (this.#visitingBridge) this.#visitingBridge.afterReplay(sequel);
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

  #whenInForce(action: () => void): void {
    const heeded = (): void => this.data.shortCuts.whenHeeded(action);
    if (this.session.durable) this.context.store.whenSynced(heeded);
    else heeded();
  }

  #send(packet: Packet | undefined): void {
    if (!packet || this.#closed) return;
    const bytes = generatePacket(packet, this.#version);
    // [MQTT-3.1.2-24]
    if (bytes.length <= this.#maxPacketBytes) this.line.now.bytes(bytes);
    else this.#close(packet.cmd === 'connack' ? undefined : Reason.packetTooLarge);
  }

  #close(reason?: number, disconnect?: IDisconnectPacket): void {
    if (this.#closed) return;
    const { session, data } = this;
    const { acknowledgements } = this.#publishing;
    if (reason !== undefined && !this.#accepted) this.#send(refusal(reason, this.#version));
    else if (reason !== undefined && this.#version === 5) {
      acknowledgements.behindDisk(false).bytes(generatePacket({ cmd: 'disconnect', reasonCode: reason }, 5));
    }
    this.#closed = true;
    acknowledgements.end();
    this.ended(this);
    if (session.ended) return;
    this.#visitingBridge?.closed();
    if (this.#accepted && this.extensions?.deliveryCounts) session.backlog?.countAttempts(readGiven(disconnect));
    data.sessions.leave(session);
    data.wills.lost(session.clientId);
  }
}
