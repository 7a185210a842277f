import type { TimingWheel } from '../../heartbeat/timing-wheel.ts';

/** It leaves a change time to cross the network within a second. */
const GATHER_MS = 800;
const CALM_MS = 2000;

/** A service that has had a logout here lately. */
interface Unrest {
  loggedOutAtMs: number;
  announcedAtMs: number;
  /** From its second logout on: the marks that wait, by instance. One restart is no reason to make anybody wait. */
  gathered: Map<string, string | undefined> | undefined;
  waiting: (() => void)[];
}

/**
 * Puts this broker's logins into its record. Those of a service that flaps are gathered. That goes by the service, since
 * a process may come back under a new client id each time.
 */
export class Announcer {
  /** By service and instance. */
  readonly #marks = new Map<string, string>();
  readonly #unrest = new Map<string, Unrest>();

  constructor(
    private readonly wheel: TimingWheel,
    private readonly replace: (before: string | undefined, after: string | undefined) => void,
  ) {}

  /** A logout has no mark. */
  set(service: string, instance: string, mark: string | undefined): void {
    const { nowMs } = this.wheel;
    const unrest = this.#unrest.get(service);
    if (unrest?.gathered) unrest.gathered.set(instance, mark);
    else this.#announce(service, instance, mark);
    if (mark !== undefined) return;
    const next = unrest ?? { loggedOutAtMs: nowMs, announcedAtMs: nowMs, gathered: undefined, waiting: [] };
    if (unrest && !unrest.gathered) Object.assign(next, { announcedAtMs: nowMs, gathered: new Map() });
    next.loggedOutAtMs = nowMs;
    this.#unrest.set(service, next);
  }

  whenAnnounced(services: string[], action: () => void): void {
    const awaited = services.map((service) => this.#unrest.get(service)).filter((unrest) => unrest?.gathered?.size);
    let left = awaited.length;
    for (const unrest of awaited) unrest?.waiting.push(() => --left === 0 && action());
    if (left === 0) action();
  }

  tick(): void {
    const { nowMs } = this.wheel;
    for (const [service, unrest] of this.#unrest) {
      const { gathered, announcedAtMs, loggedOutAtMs } = unrest;
      if (nowMs - announcedAtMs < GATHER_MS) continue;
      if (nowMs - loggedOutAtMs >= CALM_MS) this.#unrest.delete(service);
      if (!gathered?.size) continue;
      Object.assign(unrest, { announcedAtMs: nowMs, gathered: new Map() });
      for (const [instance, mark] of gathered) this.#announce(service, instance, mark);
      for (const action of unrest.waiting.splice(0)) action();
    }
  }

  #announce(service: string, instance: string, mark: string | undefined): void {
    const key = `${service}/${instance}`;
    this.replace(this.#marks.get(key), mark);
    if (mark === undefined) this.#marks.delete(key);
    else this.#marks.set(key, mark);
  }
}
