import { crc32 } from 'node:zlib';
import type { Network } from '../../../wire/network.ts';
import type { Context } from '../../context.ts';
import { channelDatagram, GROUP_ECHO, GROUP_PROBE, OWN_ECHO, OWN_PROBE } from './channel-datagrams.ts';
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
  #paths = new Map<string, { member: Member; path: Path }>();
  /** Some member has --peer, so nobody counts on multicast. */
  #expected = false;
  #logged = false;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
  ) {}

  /** The names of the members for which multicast has been given up. */
  get unreached(): string[] {
    return [...this.#paths.values()].filter(({ path }) => path.state === 'dead').map(({ member }) => member.name);
  }

  get problem(): string | undefined {
    const { unreached } = this;
    if (unreached.length === 0 || this.#expected) return undefined;
    return (
      `multicast from this broker does not reach ${unreached.join(', ')}, so it carries on by unicast: ` +
      'give the LAN an IGMP querier or turn its snooping off, or pass --peer if it has no multicast'
    );
  }

  follow(members: readonly Member[]): void {
    const known = this.#paths;
    this.#paths = new Map();
    this.#expected = members.some(({ hasPeers }) => hasPeers);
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
    this.#log();
  }

  probedInGroup(marks: number[], source: string): void {
    if (marks.includes(crc32(this.context.self.incarnation))) this.#echo(GROUP_ECHO, source);
  }

  probedAlone(source: string): void {
    this.#echo(OWN_ECHO, source);
  }

  echoedGroup(sender: string): void {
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
    const marks = members.map(({ incarnation }) => crc32(incarnation));
    if (marks.length > 0) this.network.multicast(channelDatagram(GROUP_PROBE, marks).take());
  }

  #log(): void {
    const { logger, self } = this.context;
    const paths = [...this.#paths.values()];
    if (this.#logged) {
      if (paths.length === 0 || paths.some(({ path }) => path.state !== 'works')) return;
      logger.info(`multicast reaches all members of cluster ${self.cluster} again`);
      this.#logged = false;
    } else if (paths.some(({ path }) => path.state === 'dead')) {
      const { problem } = this;
      if (problem) logger.warn(problem);
      else logger.info(`cluster ${self.cluster} works by unicast where multicast does not reach`);
      this.#logged = true;
    }
  }
}

function needsCopy(path: Path): boolean {
  return path.state === 'dead' || (path.state === 'doubted' && (!path.proven || path.misses >= COPY_MISSES));
}
