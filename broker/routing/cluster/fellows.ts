import type { Dialer, Stream } from '../../../wire/network.ts';
import type { Login } from '../../access/permit.ts';
import type { Claim, Members, Reception } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Gossip } from '../gossip/gossip.ts';
import type { Replicas } from '../tables/replicas.ts';
import type { Canvass } from './canvass.ts';
import type { Membership } from './membership.ts';
import type { Member } from './messages.ts';
import { Pipes } from './pipes.ts';

/** The other members, as sessions and wills need them. */
export class Fellows implements Members {
  readonly pipes: Pipes;
  #known = new Set<string>();

  constructor(
    private readonly context: Context,
    dialer: Dialer,
    private readonly membership: Membership,
    private readonly replicas: Replicas,
    private readonly gossip: Gossip,
    private readonly rounds: Canvass,
    private readonly reception: () => Reception,
  ) {
    this.pipes = new Pipes(context, dialer, membership, (stream, login) => reception().piped(stream, login));
  }

  get representing(): boolean {
    return this.membership.role === 'representative';
  }

  /** One that there is no record of has been away for longer than anybody waits. */
  awayS(broker: string): number | undefined {
    if (this.#find(broker)) return undefined;
    const { uptime } = this.context;
    const records = this.replicas.all.filter((replica) => replica.isBroker() && replica.header.identity === broker);
    return Math.min(...records.map(({ leftAtS }) => uptime.secondsSince(leftAtS ?? uptime.nowS)));
  }

  canvass(claim: Claim | undefined, patienceMs: number, action: () => void): void {
    this.rounds.ask(claim ? [claim] : [], undefined, patienceMs, action);
  }

  whenShared(patienceMs: number, action: () => void): void {
    this.gossip.whenShared(patienceMs, action);
  }

  pipe(broker: string, login: Login): Stream {
    return this.pipes.open(this.#find(broker) as Member, login);
  }

  /** A member that was cut off may have let in the same client ids meanwhile. */
  rosterChanged(): void {
    const present = this.membership.members.map(({ incarnation }) => incarnation);
    const joined = present.length > 1 && present.some((member) => !this.#known.has(member));
    this.#known = new Set(present);
    this.pipes.rosterChanged();
    const claims = joined ? this.reception().standingClaims() : [];
    if (claims.length > 0) this.rounds.ask(claims, undefined, 0, () => {});
  }

  #find(broker: string): Member | undefined {
    return this.membership.members.find(({ identity }) => identity === broker);
  }
}
