import type { IConnectPacket } from 'mqtt-packet';
import type { Stream } from '../../../wire/net/network.ts';
import type { Denial, Login, Visitor, Voucher } from '../../access/permit.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Badge } from '../lanes/lane.ts';
import { ClientSocket, type SocketHandler } from './client-socket.ts';
import { CONNECT, Reason, type Version, Violation } from './codes.ts';
import { generatePacket, parsePacket } from './cold-packets.ts';
import type { MqttDoor } from './door.ts';
import { explain } from './explain.ts';
import { agreeTerms, refusal, type Terms } from './handshake.ts';

const CONNECT_MS = 10_000;
/** How long the members have to answer. Silent ones are declared lost within the first. A clean start does not wait. */
const RESUME_PATIENCE_MS = 3000;
const CLEAN_PATIENCE_MS = 200;
/** For so long, a member that holds a session may be only restarting. */
const HOLDER_AWAY_S = 60;

const DENIALS: Record<Denial, number> = {
  'bad-credentials': Reason.badCredentials,
  'not-authorized': Reason.notAuthorized,
  'too-many-attempts': Reason.connectionRateExceeded,
  busy: Reason.serverBusy,
};

/** A client that has been let in. */
export interface Guest {
  socket: ClientSocket;
  terms: Terms;
  login: Login;
  badge: Badge;
  /** The network time of its claim to the client id. */
  stamp: number;
  /** It is connected to another member, which has checked its login. */
  piped: boolean;
  /** Undefined if it is piped. */
  address: string | undefined;
}

/**
 * A connection until its CONNECT is decided. The phases, in order [MQTT-3.1.4-1 to MQTT-3.1.4-3]: read and check the
 * packet, log in, claim the client id in the cluster, and find the session.
 */
export class Arrival implements SocketHandler {
  readonly #socket: ClientSocket;
  readonly #deadline: Watch;
  #version: Version = 4;
  #state: 'reading' | 'deciding' | 'over' = 'reading';
  #cancelLogin: (() => void) | undefined;
  #terms: Terms | undefined;
  /** Undefined until it has claimed its client id. */
  stamp: number | undefined;

  constructor(
    private readonly door: MqttDoor,
    stream: Stream,
    private readonly from: Visitor | Voucher,
  ) {
    this.#socket = new ClientSocket(door.context, door.turnstile, stream, this);
    this.#deadline = door.context.wheel.watch(CONNECT_MS, () => this.refuse(undefined));
  }

  read(): void {
    const { splitter, stream } = this.#socket;
    this.#guard(() => {
      if (this.#state !== 'reading' || !splitter.next()) return;
      const bytes = splitter.buffer.subarray(splitter.start, splitter.end);
      if ((bytes[0] as number) >> 4 !== CONNECT)
        throw new Violation(Reason.protocolError, 'its first packet is not CONNECT');
      this.#state = 'deciding';
      this.#deadline.cancel();
      stream.pause();
      this.door.turnstile.pass(() => this.#guard(() => this.#check(bytes)));
    });
  }

  drained(): void {}

  /** A client that sent more without waiting for CONNACK is served, though it has left. */
  closed(): void {
    if (this.#state === 'reading' || !this.#socket.splitter.hasMore) this.refuse(undefined);
  }

  refuse(reason: number | undefined): void {
    if (this.#state === 'over') return;
    this.#finish();
    this.#cancelLogin?.();
    const answer = reason === undefined ? undefined : refusal(reason, this.#version);
    if (answer) this.#socket.writer.now.bytes(generatePacket(answer, this.#version));
    this.#socket.end();
  }

  #guard(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.refuse(explain(this.door.context, error, 'a new connection'));
    }
  }

  #check(bytes: Buffer): void {
    if (!this.door.open) this.refuse(undefined);
    if (this.#state === 'over') return;
    const packet = parsePacket(bytes, this.#version) as IConnectPacket;
    this.#version = packet.protocolVersion ?? 4;
    const terms = agreeTerms(this.door.context, packet, bytes);
    this.door.enter(this, terms.clientId);
    this.#terms = terms;
    this.door.data.routing.whenReady(() => this.#logIn(packet, terms, bytes));
  }

  #logIn({ username, password }: IConnectPacket, terms: Terms, bytes: Buffer): void {
    const { from } = this;
    const { access } = this.door.data;
    if (this.#state === 'over') return;
    const guestOf = (login: Login): Guest => {
      const piped = 'proof' in from;
      const user = login.user ?? (piped ? from.alias : from.certified) ?? username;
      const badge = { user, clientId: terms.clientId, port: from.lane };
      const address = piped ? undefined : from.address;
      return { socket: this.#socket, terms, login, badge, stamp: this.door.context.calendar.stamp(), piped, address };
    };
    if ('proof' in from) {
      this.#place(guestOf(from), bytes);
      return;
    }
    this.#cancelLogin = access.login({ ...from, username, password }, (outcome) => {
      if (typeof outcome === 'string') this.refuse(DENIALS[outcome]);
      else if (this.#state !== 'over') this.#claim(guestOf(outcome), bytes);
    });
  }

  #claim(guest: Guest, bytes: Buffer): void {
    const { data } = this.door;
    const { stamp, terms } = guest;
    const { clientId, cleanStart, assignedId } = terms;
    this.stamp = stamp;
    const place = (): void => this.door.turnstile.pass(() => this.#place(guest, bytes));
    const resume = (confirmed: boolean): void => {
      if (confirmed || data.sessions.clients.has(clientId)) place();
      else this.#defer(clientId, 'the other members have not said whether they hold its session');
    };
    if (assignedId) place();
    else if (cleanStart) data.routing.members.canvass({ clientId, stamp, kind: 'clean' }, CLEAN_PATIENCE_MS, place);
    else data.routing.members.canvass({ clientId, stamp, kind: 'resume' }, RESUME_PATIENCE_MS, resume);
  }

  #place(guest: Guest, connect: Buffer): void {
    if (this.#state === 'over') return;
    const { door } = this;
    const { holders, routing, sessions } = door.data;
    const { clientId, cleanStart, expiryS, extensions } = guest.terms;
    const holder = cleanStart ? undefined : holders.other(clientId);
    const awayS = holder === undefined ? Number.POSITIVE_INFINITY : routing.members.awayS(holder);
    if (door.isRevoked(guest)) this.refuse(Reason.notAuthorized);
    else if (holder !== undefined && awayS === undefined && !guest.piped) {
      this.#finish();
      door.splice(guest, holder, connect);
    } else if ((awayS ?? 0) < HOLDER_AWAY_S) this.#defer(clientId, 'the broker that holds its session is away');
    else if (
      door.context.store.failure &&
      (expiryS > 0 || extensions?.endEverywhere || sessions.clients.get(clientId)?.durable)
    ) {
      this.#defer(clientId, 'its session cannot be stored');
    } else this.#admit(guest);
  }

  #admit(guest: Guest): void {
    const obstacle = this.door.lanes.obstacle(guest.badge);
    if (obstacle) this.#defer(guest.terms.clientId, obstacle.message, obstacle.reason);
    else {
      this.#finish();
      this.door.admit(guest);
    }
  }

  #defer(clientId: string, cause: string, reason: number = Reason.serverUnavailable): void {
    const client = `client ${JSON.stringify(clientId)}`;
    this.door.context.warnings.warn(client, `${client} must try again: ${cause}`);
    this.refuse(reason);
  }

  #finish(): void {
    this.#state = 'over';
    this.#deadline.cancel();
    if (this.#terms) this.door.leave(this, this.#terms.clientId);
  }
}
