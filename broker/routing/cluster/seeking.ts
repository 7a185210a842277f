import type { Context } from '../../context.ts';
import type { Contact } from './contacts.ts';
import type { ClusterMessage, Say, Seek } from './messages.ts';

/** A broker founds the cluster after hearing nothing of one for this long... */
const QUIET_MS = 500;
/** ...or after this long in all, since whoever it hears may not hear it. */
const MAX_SEEK_MS = 4000;
const MAX_LEADS = 256;

interface Seeker extends Pick<Seek, 'reserve' | 'startedAtMs'> {
  incarnation: string;
}

/**
 * One attempt to find the cluster: by multicast, at the contacts, and wherever these lead. Each seeker names the one
 * that it would let found, so those who know only a common peer come to hear each other.
 */
export class Seeking {
  readonly #sinceMs: number;
  #heardAtMs: number;
  readonly #leads = new Set<string>();
  readonly #me: Seeker;
  #founder: Seeker & { lan?: string };

  constructor(
    private readonly context: Context,
    private readonly say: Say,
    private readonly seek: Seek,
    private readonly contacts: Contact[],
  ) {
    this.#sinceMs = this.#heardAtMs = context.wheel.nowMs;
    this.#founder = this.#me = { ...seek, incarnation: context.self.incarnation };
  }

  get fruitless(): boolean {
    const { nowMs } = this.context.wheel;
    return nowMs - this.#heardAtMs >= QUIET_MS || nowMs - this.#sinceMs >= MAX_SEEK_MS;
  }

  ask(): void {
    const seek = this.#question;
    this.say(seek);
    for (const lan of this.#leads) this.say(seek, lan);
    for (const { lan, whom } of this.contacts) if (!this.#leads.has(lan)) this.say({ ...seek, whom }, lan);
  }

  /** There is a cluster, or about to be one. */
  heard(): void {
    this.#heardAtMs = this.context.wheel.nowMs;
  }

  follow(lan: string): void {
    if (this.#leads.has(lan) || this.#leads.size >= MAX_LEADS) return;
    this.#leads.add(lan);
    this.say(this.#question, lan);
  }

  receive(sender: string, message: ClusterMessage, source: string): void {
    if (message.type === 'seek') this.#met(sender, message, source);
    if (message.type !== 'wait') return;
    this.heard();
    this.follow(message.representative);
  }

  get #question(): Seek {
    return { ...this.seek, founder: this.#founder.lan };
  }

  #met(incarnation: string, { reserve, startedAtMs, founder }: Seek, source: string): void {
    const other = { incarnation, reserve, startedAtMs, lan: source };
    if (precedes(other, this.#me)) this.heard();
    if (precedes(other, this.#founder)) this.#founder = other;
    this.follow(source);
    if (founder !== undefined) this.follow(founder);
  }
}

/** Of brokers that start together, the earliest founds. Their clocks need not be right, only compared alike. */
function precedes(one: Seeker, other: Seeker): boolean {
  if (!one.reserve !== !other.reserve) return !one.reserve;
  return one.startedAtMs === other.startedAtMs
    ? one.incarnation < other.incarnation
    : one.startedAtMs < other.startedAtMs;
}
