import type { TimingWheel, Watch } from './timing-wheel.ts';

export const HEARTBEAT_MS = 500;
const SUSPECT_MS = 600;
/** With the wheel's rounding, about a second and a half. */
const LOST_MS = 1400;

/**
 * Who is alive, by incarnation. A broker that misses one heartbeat is a suspect, to be probed on every tick,
 * so that it takes far more than a few dropped datagrams to declare it lost.
 */
export class HeartbeatTable {
  readonly suspects = new Set<string>();
  readonly #watches = new Map<string, { suspicion: Watch; verdict: Watch }>();

  constructor(
    private readonly wheel: TimingWheel,
    private readonly lost: (incarnation: string) => void,
  ) {}

  /** Watches just these brokers. Those that were watched before keep their deadlines. */
  watchOnly(incarnations: string[]): void {
    for (const known of this.#watches.keys()) if (!incarnations.includes(known)) this.#forget(known);
    for (const incarnation of incarnations) {
      if (this.#watches.has(incarnation)) continue;
      const verdict = this.wheel.watch(LOST_MS, () => {
        this.#forget(incarnation);
        this.lost(incarnation);
      });
      this.#watches.set(incarnation, { suspicion: this.#suspectLater(incarnation), verdict });
    }
  }

  heard(incarnation: string): void {
    const watches = this.#watches.get(incarnation);
    if (!watches) return;
    watches.verdict.touch();
    if (this.suspects.delete(incarnation)) watches.suspicion = this.#suspectLater(incarnation);
    else watches.suspicion.touch();
  }

  #suspectLater(incarnation: string): Watch {
    return this.wheel.watch(SUSPECT_MS, () => this.suspects.add(incarnation));
  }

  #forget(incarnation: string): void {
    const watches = this.#watches.get(incarnation);
    watches?.suspicion.cancel();
    watches?.verdict.cancel();
    this.#watches.delete(incarnation);
    this.suspects.delete(incarnation);
  }
}
