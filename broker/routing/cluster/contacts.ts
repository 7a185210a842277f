import { isLoopback, parseEndpoint } from '../../../wire/net/address.ts';
import type { Context } from '../../context.ts';
import type { Member } from './messages.ts';

const MAX_ABSENT = 32;
const REMEMBERED_S = 30 * 24 * 3600;
/** An address is called less often the longer it has led to no member: by this share of that time. */
const BACKOFF = 1 / 60;
/** Shorter than a starting broker waits before it founds the cluster. */
const MIN_PAUSE_MS = 400;
const MAX_PEER_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 5000;
/** A name that led to a member may come to stand for another host. */
const RECHECK_MS = 60_000;

/** Somewhere to look for brokers of this cluster. */
export interface Contact {
  lan: string;
  /** Who was there. A port that the system chose may since belong to a stranger, who is not to answer. */
  whom?: string;
}

interface Entry extends Contact {
  /** The incarnation that last answered there. */
  answerer?: string;
  /** By the uptime. Undefined while it leads to a member. */
  absentSinceS?: number;
  calledAtMs: number;
}

type Stored = [identity: string, lan: string, absentSinceS: number | null][];

/** What stands in for multicast in finding the cluster: the addresses in --peer, and those of all who were members. */
export class Contacts {
  readonly #peers: Entry[];
  #remembered: Entry[];
  #members: readonly Member[] = [];
  #stored: string;
  readonly #fact: string;

  constructor(private readonly context: Context) {
    const { self, situation, store, uptime } = context;
    const calledAtMs = Number.NEGATIVE_INFINITY;
    this.#peers = [...new Set(situation.peer)].map((lan) => ({ lan, calledAtMs, absentSinceS: uptime.nowS }));
    this.#fact = `members of ${self.cluster}`;
    this.#stored = store.fact<string>(this.#fact) ?? '[]';
    this.#remembered = (JSON.parse(this.#stored) as Stored).map(([whom, lan, sinceS]) => ({
      whom,
      lan,
      calledAtMs,
      absentSinceS: sinceS ?? uptime.nowS,
    }));
  }

  all(own: string): Contact[] {
    return this.#usable([...this.#peers, ...this.#remembered], own).map(({ lan, whom }) => ({ lan, whom }));
  }

  /** The one whose call is longest overdue, if any is. */
  takeDue(own: string): Contact | undefined {
    const { nowMs } = this.context.wheel;
    let due: Entry | undefined;
    let dueAtMs = nowMs + 1;
    const peers = this.#peers.filter((peer) => !this.#members.some(({ lan }) => lan === peer.lan));
    const absent = this.#remembered.filter(({ absentSinceS }) => absentSinceS !== undefined);
    for (const entry of this.#usable([...peers, ...absent], own)) {
      const atMs = entry.calledAtMs + this.#pauseMs(entry);
      if (atMs < dueAtMs) [due, dueAtMs] = [entry, atMs];
    }
    if (due) due.calledAtMs = nowMs;
    return due && { lan: due.lan, whom: due.whom };
  }

  /** A name cannot be compared with the roster, so whoever has it says so. */
  answered(peer: string, incarnation: string): void {
    for (const entry of this.#peers) if (entry.lan === peer) entry.answerer = incarnation;
    this.#markPeers();
  }

  follow(members: readonly Member[]): void {
    const { self, store, uptime } = this.context;
    this.#members = members;
    this.#markPeers();
    const present = members
      .filter(({ identity }) => identity !== self.identity)
      .map(({ identity, lan }): Entry => ({ whom: identity, lan, calledAtMs: Number.NEGATIVE_INFINITY }));
    const absent = this.#remembered
      .filter((entry) => !members.some(({ identity, lan }) => identity === entry.whom || lan === entry.lan))
      .map((entry) => ({ ...entry, absentSinceS: entry.absentSinceS ?? uptime.nowS }));
    // Between two rosters all are absent, and none is to be forgotten for that.
    this.#remembered = [...present, ...(members.length > 0 ? absent.slice(0, MAX_ABSENT) : absent)];
    const stored = JSON.stringify(this.#remembered.map(({ whom, lan, absentSinceS }) => [whom, lan, absentSinceS]));
    if (stored === this.#stored || members.length === 0) return;
    this.#stored = stored;
    store.saveFact(this.#fact, stored);
  }

  #markPeers(): void {
    for (const entry of this.#peers) {
      const here = this.#members.some(({ lan, incarnation }) => lan === entry.lan || incarnation === entry.answerer);
      entry.absentSinceS = here ? undefined : (entry.absentSinceS ?? this.context.uptime.nowS);
    }
  }

  /** A broker that now runs without a key is on loopback, and leaves alone what it remembers from beyond. */
  #usable(entries: Entry[], own: string): Entry[] {
    const { uptime } = this.context;
    const worthTrying = ({ lan, absentSinceS = uptime.nowS }: Entry): boolean =>
      uptime.secondsSince(absentSinceS) < REMEMBERED_S &&
      isOnLoopback(lan) === isOnLoopback(own) &&
      !this.#peers.some((peer) => peer.lan === lan);
    return entries.filter((entry) => entry.lan !== own && (entry.whom === undefined || worthTrying(entry)));
  }

  #pauseMs({ whom, absentSinceS }: Entry): number {
    if (absentSinceS === undefined) return RECHECK_MS;
    const pauseMs = Math.max(MIN_PAUSE_MS, 1000 * this.context.uptime.secondsSince(absentSinceS) * BACKOFF);
    return Math.min(pauseMs, whom === undefined ? MAX_PEER_PAUSE_MS : MAX_PAUSE_MS);
  }
}

function isOnLoopback(lan: string): boolean {
  return isLoopback(parseEndpoint(lan)?.host ?? '');
}
