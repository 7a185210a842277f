import type { Stream } from '../../../wire/net/network.ts';
import type { Login, Visitor, Voucher } from '../../access/permit.ts';
import type { Claim, Door } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Data } from '../data.ts';
import { Lanes } from '../lanes/lanes.ts';
import type { Spawn } from '../lanes/thread.ts';
import { Arrival, type Guest } from './arrival.ts';
import { Reason, Violation } from './codes.ts';
import { Connection } from './connection.ts';
import { MemberList } from './member-list.ts';
import { Splice } from './splice.ts';
import { Turnstile } from './turnstile.ts';

/** The MQTT door. It knows who is here, and keeps each client id to one connection in the cluster. */
export class MqttDoor implements Door {
  /** By client id. */
  readonly connected = new Map<string, Connection>();
  readonly turnstile: Turnstile;
  readonly lanes: Lanes;
  /** False once the broker is stopping. */
  open = true;
  readonly #arriving = new Map<string, Set<Arrival>>();
  readonly #splices = new Map<Splice, Login>();
  readonly #memberList: MemberList;
  #arrivals = 0;

  constructor(
    readonly context: Context,
    readonly data: Data,
    spawn: Spawn,
  ) {
    this.lanes = new Lanes(context, data, spawn, this.connected);
    this.turnstile = new Turnstile(context.clock);
    this.#memberList = new MemberList(data.routing.members);
    data.access.watchers.add(() => this.#closeRevoked());
  }

  accept(stream: Stream, visitor: Visitor): void {
    new Arrival(this, stream, visitor);
  }

  piped(stream: Stream, voucher: Voucher): void {
    new Arrival(this, stream, voucher);
  }

  whenHeeded(action: () => void): void {
    this.data.shortCuts.whenHeeded(action);
  }

  tick(): void {
    this.#memberList.refresh();
    this.lanes.tick();
  }

  /** Those who are still arriving get no CONNACK: many clients take a refusal as final, and would not come back. */
  close(): void {
    this.open = false;
    for (const arrival of [...this.#arriving.values()].flatMap((same) => [...same])) arrival.refuse(undefined);
    for (const connection of this.connected.values()) connection.close('shutdown');
    for (const splice of this.#splices.keys()) splice.close();
  }

  /** An arrival has sent its CONNECT. One that takes over a connection needs no room of its own. */
  enter(arrival: Arrival, clientId: string): void {
    const { maxConnections } = this.context.limits;
    const same = this.#arriving.get(clientId) ?? new Set();
    const replaces = this.connected.has(clientId) && same.size === 0;
    if (this.connected.size + this.#splices.size + this.#arrivals >= maxConnections && !replaces) {
      throw new Violation(Reason.quotaExceeded, `there are ${maxConnections} already: raise --max-connections`);
    }
    this.#arriving.set(clientId, same.add(arrival));
    this.#arrivals++;
  }

  leave(arrival: Arrival, clientId: string): void {
    const same = this.#arriving.get(clientId);
    if (same?.delete(arrival)) this.#arrivals--;
    if (same?.size === 0) this.#arriving.delete(clientId);
  }

  admit(guest: Guest): void {
    const { clientId } = guest.terms;
    this.connected.get(clientId)?.close('taken-over');
    const connection = new Connection(this.context, this.data, this.lanes.lineFor(guest), guest, this.#ended);
    this.connected.set(clientId, connection);
    this.lanes.entered(connection);
    connection.begin(guest, () => connection.extensions?.members && this.#memberList.add(connection));
  }

  splice({ socket, login, badge }: Guest, holder: string, connect: Buffer): void {
    const pipe = this.data.routing.members.pipe(holder, { ...login, lane: badge.port, alias: badge.user });
    pipe.write(connect);
    const splice: Splice = new Splice(socket, pipe, () => this.#splices.delete(splice));
    this.#splices.set(splice, login);
  }

  claimed({ clientId, stamp, kind }: Claim): void {
    const { sessions, wills } = this.data;
    for (const arrival of this.#arriving.get(clientId) ?? []) {
      if ((arrival.stamp ?? stamp) < stamp) arrival.refuse(Reason.serverUnavailable);
    }
    const session = sessions.clients.get(clientId);
    // A connection that would resume a persistent session comes here through a pipe, and takes over then.
    if (!session || session.stamp >= stamp || (kind === 'resume' && session.durable)) return;
    if (kind === 'standing') this.data.supersede(clientId, stamp);
    else wills.handOver(clientId, () => this.data.supersede(clientId, stamp));
    this.connected.get(clientId)?.close('taken-over');
  }

  standingClaims(): Claim[] {
    return Array.from(this.connected, ([clientId, { session }]) => ({
      clientId,
      stamp: session.stamp,
      kind: 'standing',
    }));
  }

  /** Whether anonymous clients may stay is up to the broker that they are connected to. */
  isRevoked({ login, piped }: Pick<Guest, 'login' | 'piped'>): boolean {
    return !(piped && login.user === null) && !this.data.access.stands(login);
  }

  readonly #ended = (connection: Connection): void => {
    this.connected.delete(connection.session.clientId);
    this.lanes.left(connection);
    this.#memberList.delete(connection);
  };

  #closeRevoked(): void {
    const { access } = this.data;
    for (const connection of this.connected.values()) if (this.isRevoked(connection)) connection.close('revoked');
    for (const [splice, login] of this.#splices) if (login.user === null && !access.stands(login)) splice.close();
  }
}
