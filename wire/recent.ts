import type { Clock } from './clock.ts';

const GENERATION = 25_000;

interface Kept<V> {
  value: V;
  untilMs: number;
}

/** A map whose entries last for a time. When it is full, the older half goes early. */
export class Recent<V> {
  #newer = new Map<string, Kept<V>>();
  #older = new Map<string, Kept<V>>();

  constructor(
    private readonly clock: Clock,
    private readonly lifeMs: number,
  ) {}

  get(key: string): V | undefined {
    const kept = this.#newer.get(key) ?? this.#older.get(key);
    return kept && kept.untilMs > this.clock.nowMs() ? kept.value : undefined;
  }

  set(key: string, value: V): V {
    if (this.#newer.size >= GENERATION) [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#newer.set(key, { value, untilMs: this.clock.nowMs() + this.lifeMs });
    return value;
  }
}
