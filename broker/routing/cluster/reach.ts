import type { Network } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { channelDatagram, GROUP_ECHO, GROUP_PROBE, OWN_ECHO, OWN_PROBE, UNREACHED } from './channel-datagrams.ts';
import { Fallback, fingerprintOf } from './fallback.ts';
import type { Member } from './messages.ts';

/** After this many ticks in which a member echoed by unicast only, it is sent copies... */
const COPY_MISSES = 3;
/** ...and after this many multicast is given up. At 30% loss, chance does that once in 400,000 doubts. */
const MAX_MISSES = 12;
const RETRY_MS = 2000;
/** Multicast is trusted again once it has got through this many retries in a row. */
const MIN_STREAK = 3;

type Path =
  | { state: 'works' }
  /** One that is not `proven` leads to a new member. */
  | { state: 'doubted'; proven: boolean; misses: number; missedAtMs?: number }
  | { state: 'dead'; streak: number; echoed: boolean };

/**
 * Finds out which members this broker's multicast reaches, and serves the others by unicast. A path is probed only
 * when it is new or something got lost on it, both ways at once: a member that echoes neither is lost, not deaf.
 */
export class Reach {
  readonly fallback: Fallback;
  #paths = new Map<string, { member: Member; path: Path }>();
  #reported = '';
  #echoedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
  ) {
    this.fallback = new Fallback(context);
  }

  /** The names of the members for which multicast has been given up. */
  get unreached(): string[] {
    return this.#dead.map(({ name }) => name);
  }

  /** Echoes come by unicast. While a member takes nothing it is probed again and again, so only a deaf broker gets none. */
  get echoed(): boolean {
    return this.context.wheel.nowMs - this.#echoedAtMs <= 2 * RETRY_MS;
  }

  follow(members: readonly Member[]): void {
    const known = this.#paths;
    this.#paths = new Map();
    this.fallback.follow(members);
    for (const member of members) {
      if (member.incarnation === this.context.self.incarnation) continue;
      const path = known.get(member.incarnation)?.path ?? { state: 'doubted', proven: false, misses: 0 };
      this.#paths.set(member.incarnation, { member, path });
    }
    this.#probeGroup(members.filter(({ incarnation }) => this.#paths.has(incarnation) && !known.has(incarnation)));
  }

  needsCopy(incarnation: string): boolean {
    const path = this.#paths.get(incarnation)?.path;
    return !path || needsCopy(path);
  }

  /** To all members, each by the way that reaches it. */
  spread(datagram: Buffer): void {
    let listened = false;
    for (const { member, path } of this.#paths.values()) {
      if (needsCopy(path)) this.network.unicast(datagram, member.lan);
      else listened = true;
    }
    if (listened) this.network.multicast(datagram);
  }

  /** This member has missed something. */
  doubt(incarnation: string): void {
    const entry = this.#paths.get(incarnation);
    if (entry?.path.state === 'works') entry.path = { state: 'doubted', proven: true, misses: 0 };
  }

  tick(): void {
    const retrying = this.context.wheel.strikes(RETRY_MS);
    const probed: Member[] = [];
    for (const { member, path } of this.#paths.values()) {
      if (path.state === 'doubted') this.network.unicast(channelDatagram(OWN_PROBE, []).take(), member.lan);
      else if (path.state === 'dead' && retrying) {
        if (!path.echoed) path.streak = 0;
        path.echoed = false;
      } else continue;
      probed.push(member);
    }
    this.#probeGroup(probed);
    this.#report(retrying);
    const paths = [...this.#paths.values()];
    this.fallback.tick(paths.length > 0 && paths.every(({ path }) => path.state === 'works'));
  }

  /** In an idle cluster only the representative multicasts. Once that fails, the others try theirs before they need it. */
  reported(sender: string, fingerprints: number[]): void {
    if (fingerprints.length > 0 && !this.fallback.inUse)
      for (const incarnation of this.#paths.keys()) this.doubt(incarnation);
    this.fallback.reported(sender, fingerprints);
  }

  probedInGroup(fingerprints: number[], source: string): void {
    if (fingerprints.includes(fingerprintOf(this.context.self))) this.#echo(GROUP_ECHO, source);
  }

  probedAlone(source: string): void {
    this.#echo(OWN_ECHO, source);
  }

  echoedGroup(sender: string): void {
    this.#echoedAtMs = this.context.wheel.nowMs;
    const entry = this.#paths.get(sender);
    if (!entry) return;
    const { path } = entry;
    if (path.state === 'dead') {
      if (!path.echoed) path.streak++;
      path.echoed = true;
      if (path.streak < MIN_STREAK) return;
    }
    entry.path = { state: 'works' };
  }

  /** A member that wakes from a stall echoes many at once, which count as one. */
  echoedAlone(sender: string): void {
    const { nowMs } = this.context.wheel;
    const entry = this.#paths.get(sender);
    if (entry?.path.state !== 'doubted' || entry.path.missedAtMs === nowMs) return;
    entry.path.missedAtMs = nowMs;
    if (++entry.path.misses >= MAX_MISSES) entry.path = { state: 'dead', streak: 0, echoed: false };
  }

  #echo(kind: number, source: string): void {
    this.network.unicast(channelDatagram(kind, []).take(), source);
  }

  #probeGroup(members: Member[]): void {
    const fingerprints = members.map(fingerprintOf);
    if (fingerprints.length > 0) this.network.multicast(channelDatagram(GROUP_PROBE, fingerprints).take());
  }

  get #dead(): Member[] {
    return [...this.#paths.values()].filter(({ path }) => path.state === 'dead').map(({ member }) => member);
  }

  #report(repeat: boolean): void {
    const fingerprints = this.#dead.map(fingerprintOf);
    if (String(fingerprints) === this.#reported && !(repeat && fingerprints.length > 0)) return;
    this.#reported = String(fingerprints);
    this.fallback.reported(this.context.self.incarnation, fingerprints);
    if (!this.fallback.expected) this.spread(channelDatagram(UNREACHED, fingerprints).take());
  }
}

function needsCopy(path: Path): boolean {
  return path.state === 'dead' || (path.state === 'doubted' && (!path.proven || path.misses >= COPY_MISSES));
}
