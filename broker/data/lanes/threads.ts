import type { Context } from '../../context.ts';
import type { Lane } from './lane.ts';
import type { ShortCuts } from './short-cuts.ts';
import { type Spawn, Thread } from './thread.ts';

/** A thread that dies younger than this is replaced only after as long again. */
const RESTART_MS = 1000;
/** How long a thread that is not wanted any more lets its clients take what they are owed, and then leave. */
const DRAIN_MS = 3000;
const LEAVE_MS = 6000;
const DISMISSED_PER_TICK = 2000;

/** Keeps each lane at its number of threads: it starts them, replaces those that fail, and drains those too many. */
export class Threads {
  readonly #all = new Map<number, Thread>();
  /** Lanes whose last thread died young: when, and of what. */
  readonly #failures = new Map<Lane, { atMs: number; fault: string }>();
  #lanes: Lane[] = [];
  #lastNumber = 0;
  #stopped: (() => void) | undefined;

  constructor(
    private readonly context: Context,
    private readonly shortCuts: ShortCuts,
    private readonly spawn: Spawn,
  ) {}

  get all(): Thread[] {
    return [...this.#all.values()];
  }

  get problems(): string[] {
    return Array.from(this.#failures, ([{ name }, { fault }]) => `the threads of lane ${name} do not last: ${fault}`);
  }

  /** The one with the fewest clients. */
  choose(lane: Lane): Thread | undefined {
    return this.#serving(lane).sort((one, other) => one.lines.size - other.lines.size)[0];
  }

  follow(lanes: Lane[]): void {
    const { nowMs } = this.context.wheel;
    this.#lanes = lanes;
    for (const thread of this.#all.values()) if (!lanes.includes(thread.lane)) thread.retiredAtMs ??= nowMs;
    for (const lane of this.#failures.keys()) if (!lanes.includes(lane)) this.#failures.delete(lane);
    for (const lane of lanes) this.#staff(lane);
  }

  tick(): void {
    for (const lane of this.#lanes) this.#staff(lane);
    for (const thread of this.#all.values())
      if (thread.retiredAtMs !== undefined) this.#drain(thread, thread.retiredAtMs);
  }

  /** The connections have been closed. Their threads get a moment to send the last packets. */
  stop(patienceMs: number, stopped: () => void): void {
    this.follow([]);
    if (this.#all.size === 0) {
      stopped();
      return;
    }
    const patience = this.context.clock.after(patienceMs, () => {
      for (const thread of this.all) thread.end();
    });
    this.#stopped = () => {
      patience.cancel();
      stopped();
    };
  }

  #serving(lane: Lane): Thread[] {
    return this.all.filter((thread) => thread.lane === lane && thread.retiredAtMs === undefined);
  }

  #staff(lane: Lane): void {
    const { nowMs } = this.context.wheel;
    const serving = this.#serving(lane);
    for (const thread of serving.slice(lane.plan.threads)) thread.retiredAtMs = nowMs;
    if (nowMs - (this.#failures.get(lane)?.atMs ?? Number.NEGATIVE_INFINITY) < RESTART_MS) return;
    for (let count = serving.length; count < lane.plan.threads; count++) this.#start(lane);
    const lasts = ({ begunAtMs }: Thread): boolean => nowMs - begunAtMs >= RESTART_MS;
    if (serving.length >= lane.plan.threads && serving.every(lasts)) this.#failures.delete(lane);
  }

  #start(lane: Lane): void {
    const thread = new Thread(this.context, ++this.#lastNumber, lane, this.spawn, this.shortCuts, {
      find: (number) => this.#all.get(number),
      ended: (ended, fault) => this.#ended(ended, fault),
    });
    this.#all.set(thread.number, thread);
  }

  #ended({ number, lane, lines, begunAtMs, retiredAtMs }: Thread, fault: string | undefined): void {
    const { logger, wheel } = this.context;
    this.#all.delete(number);
    if (this.#all.size === 0) this.#stopped?.();
    if (fault === undefined || retiredAtMs !== undefined) return;
    lane.counters.restarts++;
    logger.warn(`a thread of lane ${lane.name} is being replaced (clients cut off: ${lines.size}): ${fault}`);
    if (wheel.nowMs - begunAtMs < RESTART_MS) this.#failures.set(lane, { atMs: wheel.nowMs, fault });
    this.#staff(lane);
  }

  #drain(thread: Thread, sinceMs: number): void {
    const waitedMs = this.context.wheel.nowMs - sinceMs;
    let left = DISMISSED_PER_TICK;
    for (const { connection } of thread.lines.values()) {
      if (waitedMs < DRAIN_MS && connection.session.backlog?.owed) continue;
      connection.close('shutdown');
      if (--left === 0) return;
    }
    if (waitedMs > DRAIN_MS + LEAVE_MS) thread.end();
  }
}
