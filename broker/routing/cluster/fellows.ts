import { ignore } from '../../../wire/ignore.ts';
import {
  familyOf,
  formatEndpoint,
  isLoopback,
  isUnspecified,
  LOOPBACK,
  parseEndpoint,
} from '../../../wire/net/address.ts';
import type { Dialer, Stream } from '../../../wire/net/network.ts';
import type { Voucher } from '../../access/permit.ts';
import type { Claim, Door, Members } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Gossip } from '../gossip/gossip.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import type { Canvass } from './canvass.ts';
import { Losses } from './losses.ts';
import type { Membership } from './membership.ts';
import type { Member } from './messages.ts';
import { Pipes } from './pipes.ts';

/** The other members, as sessions and wills need them. */
export class Fellows implements Members {
  readonly pipes: Pipes;
  readonly #losses: Losses;
  #known = new Set<string>();

  constructor(
    context: Context,
    dialer: Dialer,
    private readonly membership: Membership,
    private readonly books: Bookkeeper,
    private readonly gossip: Gossip,
    private readonly rounds: Canvass,
    private readonly door: () => Door,
  ) {
    this.#losses = new Losses(context, dialer, membership, books);
    this.pipes = new Pipes(context, dialer, membership, (stream, login) => door().piped(stream, login));
  }

  get representing(): boolean {
    return this.membership.role === 'representative';
  }

  get listeners(): string[] {
    const hostOf = (member: Member | undefined): string => parseEndpoint(member?.address ?? '')?.host ?? '';
    const { me, members } = this.membership;
    return members.flatMap((member) => {
      const replica = this.books.tables.replicas.get(member.incarnation);
      const host = hostOf(member);
      const near = host === hostOf(me) || isLoopback(host);
      return (replica?.isBroker() ? replica.header.listeners : []).flatMap((url) => dialled(url, host, near) ?? []);
    });
  }

  awayS(broker: string): number | undefined {
    return this.#find(broker) ? undefined : this.#losses.awayS(broker);
  }

  isLost(broker: string): boolean {
    return this.#losses.isCredible(broker);
  }

  canvass(claim: Claim | undefined, patienceMs: number, action: (confirmed: boolean) => void): void {
    this.rounds.ask({ claims: claim && [claim] }, patienceMs, (_, confirmed) => action(confirmed));
  }

  whenShared(patienceMs: number, action: () => void): void {
    this.gossip.whenShared(patienceMs, action);
  }

  pipe(broker: string, voucher: Voucher): Stream {
    return this.pipes.open(this.#find(broker) as Member, voucher);
  }

  /** A member that was cut off may have let in the same client ids meanwhile. */
  rosterChanged(): void {
    const present = this.membership.members.map(({ incarnation }) => incarnation);
    const joined = present.length > 1 && present.some((member) => !this.#known.has(member));
    this.#known = new Set(present);
    this.pipes.rosterChanged();
    this.#losses.rosterChanged();
    const claims = joined ? this.door().standingClaims() : [];
    if (claims.length > 0) this.rounds.ask({ claims }, 0, ignore);
  }

  #find(broker: string): Member | undefined {
    return this.membership.members.find(({ identity }) => identity === broker);
  }
}

/** How clients reach a listener of the member at `host`. One on loopback is of use only if they are `near` it. */
function dialled(url: string, host: string, near: boolean): string | undefined {
  const [scheme, authority = ''] = url.split('://');
  const bound = parseEndpoint(authority);
  if (!bound || !isUnspecified(bound.host)) return near || !isLoopback(bound?.host ?? '') ? url : undefined;
  const covered = bound.host === '::' || familyOf(host) === 'ipv4';
  return covered || near ? `${scheme}://${formatEndpoint({ ...bound, host: covered ? host : LOOPBACK })}` : undefined;
}
