import { crc32 } from 'node:zlib';
import type { Context } from '../../context.ts';
import type { Member } from './messages.ts';

/** A report is repeated every 2 s for as long as it holds. */
const REPORT_LIFE_MS = 7000;

/** Stands for a member in a datagram. */
export function fingerprintOf({ incarnation }: Pick<Member, 'incarnation'>): number {
  return crc32(incarnation);
}

/** Tells the operator where multicast has been given up. Only senders notice that, so each reports it to all members. */
export class Fallback {
  #members: readonly Member[] = [];
  /** By the sender's incarnation: the fingerprints of those that it does not reach. */
  readonly #reports = new Map<string, { fingerprints: number[]; atMs: number }>();
  #logged = false;

  constructor(private readonly context: Context) {}

  /** Some member has --peer, so nobody counts on multicast. */
  get expected(): boolean {
    return this.#members.some(({ hasPeers }) => hasPeers);
  }

  get inUse(): boolean {
    return this.#reports.size > 0;
  }

  /** This broker's own report, or else the sum of the others'. */
  get problem(): string | undefined {
    const own = this.context.self.incarnation;
    const senders = this.#reports.has(own) ? [own] : [...this.#reports.keys()];
    const fingerprints = senders.flatMap((sender) => this.#reports.get(sender)?.fingerprints ?? []);
    const from = this.#name((member) => senders.includes(member.incarnation));
    const to = this.#name((member) => fingerprints.includes(fingerprintOf(member)));
    if (to === '' || this.expected) return undefined;
    return (
      `multicast from ${from} does not reach ${to}, so the cluster carries on by unicast: ` +
      'give the LAN an IGMP querier or turn its snooping off, or pass --peer if it has no multicast'
    );
  }

  follow(members: readonly Member[]): void {
    this.#members = members;
    for (const sender of this.#reports.keys()) if (!this.#isMember(sender)) this.#reports.delete(sender);
  }

  reported(sender: string, fingerprints: number[]): void {
    if (fingerprints.length === 0) this.#reports.delete(sender);
    else if (this.#isMember(sender)) this.#reports.set(sender, { fingerprints, atMs: this.context.wheel.nowMs });
  }

  /** `proven` says that this broker's multicast is known to reach all members. */
  tick(proven: boolean): void {
    const { logger, self, wheel } = this.context;
    for (const [sender, { atMs }] of this.#reports)
      if (wheel.nowMs - atMs > REPORT_LIFE_MS) this.#reports.delete(sender);
    if (this.#logged) {
      if (!proven || this.#reports.size > 0) return;
      logger.info(`multicast reaches all members of cluster ${self.cluster} again`);
      this.#logged = false;
    } else if (this.#reports.size > 0) {
      const { problem } = this;
      if (problem) logger.warn(problem);
      else logger.info(`cluster ${self.cluster} works by unicast where multicast does not reach`);
      this.#logged = true;
    }
  }

  #isMember(sender: string): boolean {
    return this.#members.some(({ incarnation }) => incarnation === sender);
  }

  #name(picked: (member: Member) => boolean): string {
    const own = this.context.self.incarnation;
    return this.#members
      .filter(picked)
      .map(({ incarnation, name }) => (incarnation === own ? 'this broker' : name))
      .join(', ');
  }
}
