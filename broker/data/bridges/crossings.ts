import { z } from 'zod';
import type { Context } from '../../context.ts';
import { decodeJson } from '../../ledger/entry.ts';
import { digestOf } from './trail.ts';

const KEPT_MS = 30 * 24 * 3600_000;
/** A value that was sent so shortly before the other side was last heard may not have arrived. */
const DOUBT_US = 5e6;
/** The replay is taken to be over when it has paused for so long. */
const PAUSE_MS = 10_000;
/** Of the values in doubt, the oldest and the newest so many are kept. */
const KEPT_VALUES = 4;
const DELETED = digestOf('');

/** Each value's digest, and the network time at which it crossed. The latest is last. */
const history = z.array(z.tuple([z.string(), z.number()]));
type History = z.infer<typeof history>;

/**
 * The retained values that have crossed one bridge. On a new connection each side replays its own, and nothing tells
 * those from new messages. One that has crossed before must not be published again, least of all over a newer one.
 */
export class Crossings {
  /** In network time. The second stands still during a replay, which is about the connection before. */
  #begun = 0;
  #heard = 0;
  #lastHeard = 0;
  #forgotten = 0;
  #resumed = false;
  #pauseMs = 0;
  #untilMs = 0;
  /** For the topics that have come during the replay, whether their replayed value is still to come. */
  readonly #due = new Map<string, boolean>();
  /** The topics whose last value may be lost and will not be sent again by itself, each with a token of that send. */
  readonly #doubtful = new Map<string, number>();
  #unconfirmed: [topic: string, token: number][] = [];
  #tokens = 0;
  /** How many have a row. They are counted once on each connection, since rows expire. */
  #topics: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly owner: string,
    private readonly maxTopics = Number.POSITIVE_INFINITY,
  ) {}

  /** With `flagged`, only what is replayed has the retain flag, so the replay needs no end. */
  begin(resumed: boolean, replay: 'mixed' | 'flagged'): void {
    const { calendar, wheel } = this.context;
    this.#begun = calendar.stamp();
    this.#heard = this.#lastHeard;
    this.#resumed = resumed;
    this.#pauseMs = replay === 'mixed' ? PAUSE_MS : Number.POSITIVE_INFINITY;
    this.#untilMs = wheel.nowMs + this.#pauseMs;
    this.#due.clear();
    this.#unconfirmed = [];
    this.#topics = undefined;
  }

  /** A remote that has lost the session has probably lost its retained messages too. */
  forget(): void {
    this.#forgotten = this.context.calendar.stamp();
  }

  heard(): void {
    this.#lastHeard = this.context.calendar.stamp();
    if (this.#replaying) return;
    this.#heard = this.#lastHeard;
    if (this.#due.size > 0) this.#due.clear();
  }

  /** For each retained message that comes. It is true once for a topic at most, so a second equal one counts. */
  isReplay(topic: string, payload: Buffer): boolean {
    if (!this.#replaying || this.#due.get(topic) === false) return false;
    const values = this.#possible(topic);
    const digest = digestOf(payload);
    const behindQueue = this.#due.has(topic);
    const known = values.some(([value, stamp]) => value === digest && (behindQueue || stamp < this.#begun));
    const replayed = known && payload.length > 0;
    // What a resumed session had queued comes first, and the last of that is then replayed as well.
    const expected = behindQueue || values.some(([, stamp]) => stamp < this.#begun);
    this.#due.set(topic, !replayed && this.#resumed && expected && payload.length > 0);
    if (!replayed) return false;
    this.#untilMs = this.context.wheel.nowMs + this.#pauseMs;
    if (values.at(-1)?.[0] === digest) this.received(topic, payload);
    return true;
  }

  /** Whether the other side has this value. With `lately`, only what has crossed on this connection counts. */
  has(topic: string, payload: Buffer, lately: boolean): boolean {
    const [value, stamp = 0] = this.#possible(topic).at(-1) ?? [];
    const lasts = !lately && stamp >= this.#forgotten && !this.#doubtful.has(topic);
    return value === digestOf(payload) && (lasts || stamp >= this.#begun);
  }

  /** Whether the other side may have any value of a topic, that no deletion is on its way to. */
  mayKeep(topic: string): boolean {
    const [value, stamp = 0] = this.#possible(topic).at(-1) ?? [];
    return value !== undefined && (value !== DELETED || (stamp < this.#begun && this.#doubtful.has(topic)));
  }

  /** Whether the other side may have this value, from this connection or an earlier one. */
  mayHave(topic: string, payload: Buffer): boolean {
    const digest = digestOf(payload);
    return this.#possible(topic).some(([value]) => value === digest);
  }

  received(topic: string, payload: Buffer): void {
    this.#write(topic, [], payload);
  }

  sent(topic: string, payload: Buffer): void {
    const values = this.#possible(topic);
    if (values.length >= 2 * KEPT_VALUES) values.splice(KEPT_VALUES, 1);
    this.#write(topic, values, payload);
  }

  /** What has just been sent went at QoS 0. */
  doubt(topic: string): void {
    this.#doubtful.set(topic, ++this.#tokens);
    this.#unconfirmed.push([topic, this.#tokens]);
  }

  /** Gives what to call once the other side has read all that was sent so far, if anything. */
  confirmation(): (() => void) | undefined {
    const sent = this.#unconfirmed.splice(0);
    if (sent.length === 0) return undefined;
    return () => {
      for (const [topic, token] of sent) if (this.#doubtful.get(topic) === token) this.#doubtful.delete(topic);
    };
  }

  get #replaying(): boolean {
    return this.context.wheel.nowMs < this.#untilMs;
  }

  /** The values that the other side may have. */
  #possible(topic: string): History {
    const values = decodeJson(history, this.context.ledger.get('crossed', `${this.owner} ${topic}`)) ?? [];
    return values.filter((_, index) => (values[index + 1]?.[1] ?? Number.POSITIVE_INFINITY) > this.#heard - DOUBT_US);
  }

  #makeRoom(topic: string): boolean {
    const { ledger, warnings } = this.context;
    const { owner, maxTopics } = this;
    if (maxTopics === Number.POSITIVE_INFINITY || ledger.get('crossed', `${owner} ${topic}`)) return true;
    // "!" follows the space.
    this.#topics ??= ledger.count('crossed', `${owner} `, `${owner}!`);
    if (this.#topics++ < maxTopics) return true;
    warnings.warn(
      `crossings ${owner}`,
      `over ${maxTopics} retained topics have crossed a bridge, so its replays of the rest count as new: narrow its topics`,
    );
    return false;
  }

  #write(topic: string, earlier: History, payload: Buffer): void {
    const { calendar, ledger } = this.context;
    this.#doubtful.delete(topic);
    if (!this.#makeRoom(topic)) return;
    const value = Buffer.from(JSON.stringify([...earlier, [digestOf(payload), calendar.stamp()]]));
    ledger.put({ kind: 'crossed', key: `${this.owner} ${topic}`, value, expiresAtMs: calendar.nowMs + KEPT_MS });
  }
}
