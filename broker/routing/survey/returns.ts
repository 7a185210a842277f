import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Directory } from '../tree/directory.ts';
import type { Figures, Reply } from './messages.ts';

/** The wheel may add two ticks. */
const PATIENCE_MS = 2800;
const SHORTEST_REST_MS = 900;
/** Surveys rest for so many times as long as they take, and so use at most a fifth of the slowest link. */
const REST_FACTOR = 4;
/** That is the rest which one reply needs at 10 kbit/s. One that takes longer was held up by a fault, not by its size. */
const LONGEST_REST_PER_REPLY_MS = 1500;
/** Who asks this soon after a survey was due waits only briefly, so that a silent broker holds up no live view. */
const FRESH_MS = 3000;
const BRIEF_PATIENCE_MS = 100;

export interface Return {
  figures: Figures;
  askedAtMs: number;
  receivedAtMs: number;
  /** The broker's wall clock less this one's, give or take half the time that the reply took. */
  clockOffsetMs: number;
}

/** The replies to this broker's surveys, and the pace at which it asks. */
export class Returns {
  /** By identity. */
  #returns = new Map<string, Return>();
  #round: { askedAtMs: number; awaited: Set<string>; deadlines: Watch[] } | undefined;
  /** Undefined once the round has been waited for. */
  #waiting: (() => void)[] | undefined;
  #restUntilMs = Number.NEGATIVE_INFINITY;
  #slowReplies = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly ask: (askedAtMs: number) => void,
  ) {}

  of(broker: string): Return | undefined {
    return this.#returns.get(broker);
  }

  /** Begins a survey if one is due. `done` waits for its replies. */
  refresh(done: () => void): void {
    if (!this.#round && this.context.clock.nowMs() >= this.#restUntilMs) this.#begin();
    if (this.#waiting) this.#waiting.push(done);
    else done();
  }

  add({ broker, figures, askedAtMs }: Reply): void {
    if (!figures) return;
    const { clock } = this.context;
    const receivedAtMs = clock.nowMs();
    const tookMs = receivedAtMs - askedAtMs;
    const clockOffsetMs = figures.wallMs - (clock.wallMs() - tookMs / 2);
    this.#returns.set(broker, { figures, askedAtMs, receivedAtMs, clockOffsetMs });
    if (REST_FACTOR * tookMs > SHORTEST_REST_MS) this.#slowReplies++;
    this.#rest(Math.min(REST_FACTOR * tookMs, LONGEST_REST_PER_REPLY_MS * this.#slowReplies));
    const round = this.#round;
    if (round?.askedAtMs === askedAtMs && round.awaited.delete(broker) && round.awaited.size === 0) this.#finish();
  }

  #begin(): void {
    const { clock, wheel, self } = this.context;
    const askedAtMs = clock.nowMs();
    const members = this.directory.known.flatMap(({ cluster }) => this.directory.members(cluster));
    const awaited = new Set([self, ...members].map(({ identity }) => identity));
    this.#returns = new Map([...this.#returns].filter(([broker]) => awaited.has(broker)));
    const deadlines = [wheel.watch(PATIENCE_MS, () => this.#finish())];
    if (askedAtMs - this.#restUntilMs < FRESH_MS) deadlines.push(wheel.watch(BRIEF_PATIENCE_MS, () => this.#release()));
    this.#round = { askedAtMs, awaited, deadlines };
    this.#waiting = [];
    this.#slowReplies = 0;
    this.#rest(SHORTEST_REST_MS);
    this.ask(askedAtMs);
  }

  #finish(): void {
    for (const deadline of this.#round?.deadlines ?? []) deadline.cancel();
    this.#round = undefined;
    this.#rest(0);
    this.#release();
  }

  #release(): void {
    const waiting = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const done of waiting) done();
  }

  #rest(restMs: number): void {
    this.#restUntilMs = Math.max(this.#restUntilMs, this.context.clock.nowMs() + restMs);
  }
}
