import type { Clock } from '../../../../wire/clock.ts';
import type { Resolve } from '../../../../wire/net/look-ups.ts';
import type { Resolution } from '../../../../wire/net/resolver.ts';
import { Recent } from '../../../../wire/recent.ts';

const FRESH_MS = 30_000;
const FAILURE_FRESH_MS = 5000;
const REMEMBERED_MS = 24 * 3_600_000;
const SLOW_MS = 1000;
/** A look-up holds a thread until it ends, and clients choose these names. Links between sites need threads too. */
const AT_ONCE = 2;
const MAX_PENDING = 10_000;

interface Known extends Resolution {
  freshUntilMs: number;
  slow: boolean;
}

/** Looks names up, few at a time. Names that were slow the last time have a line of their own, and one thread. */
export class Names {
  readonly #known: Recent<Known>;
  readonly #pending = new Map<string, Promise<Resolution>>();
  readonly #lines = { quick: [] as (() => void)[], slow: [] as (() => void)[] };
  readonly #running = { quick: 0, slow: 0 };

  constructor(
    private readonly clock: Clock,
    private readonly lookUp: Resolve,
  ) {
    this.#known = new Recent(clock, REMEMBERED_MS);
  }

  /** Never rejects. A name that has had addresses goes on with them while it is looked up again. */
  async resolve(name: string): Promise<Resolution> {
    const known = this.#known.get(name);
    if (known && known.freshUntilMs > this.clock.nowMs()) return known;
    const pending = this.#pending.get(name) ?? this.#enqueue(name, known);
    return known?.addresses.length ? known : pending;
  }

  /** Drops the look-ups that have not started. Those who wait for them are not answered. */
  close(): void {
    this.#lines.quick.length = 0;
    this.#lines.slow.length = 0;
  }

  async #enqueue(name: string, known: Known | undefined): Promise<Resolution> {
    if (this.#pending.size >= MAX_PENDING) return { addresses: [], failure: 'too many names are being looked up' };
    const line = known?.slow ? 'slow' : 'quick';
    const pending = new Promise<void>((start) => this.#lines[line].push(start)).then(async () => {
      const resolution = this.#known.set(name, await this.#ask(name, known));
      this.#pending.delete(name);
      this.#running[line]--;
      this.#startNext();
      return resolution;
    });
    this.#pending.set(name, pending);
    this.#startNext();
    return pending;
  }

  #startNext(): void {
    const { quick, slow } = this.#running;
    const line = slow === 0 && this.#lines.slow.length > 0 ? 'slow' : 'quick';
    const start = quick + slow < AT_ONCE && this.#lines[line].shift();
    if (!start) return;
    this.#running[line]++;
    start();
  }

  async #ask(name: string, known: Known | undefined): Promise<Known> {
    const startMs = this.clock.nowMs();
    let resolution: Resolution;
    try {
      resolution = { addresses: await this.lookUp(name) };
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      // A name server that is down says nothing about the name.
      resolution = { addresses: code === 'ENOTFOUND' ? [] : (known?.addresses ?? []), failure: code ?? message };
    }
    const nowMs = this.clock.nowMs();
    const freshUntilMs = nowMs + (resolution.failure ? FAILURE_FRESH_MS : FRESH_MS);
    return { ...resolution, freshUntilMs, slow: nowMs - startMs >= SLOW_MS };
  }
}
