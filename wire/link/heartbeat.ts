const HEARTBEAT_MS = 1000;
/** A ping and its pong are four packets, and most of what an idle link costs. */
const IDLE_HEARTBEAT_MS = 2000;
const IDLE_AFTER_MS = 20_000;
const SILENCE_MS = 3000;
const PROBE_MS = 500;

/**
 * When one end of a link pings, and for how long it bears silence. Once the link is idle, the end that called does the
 * pinging for both, so that no pings cross. Time is counted in the link's checks, which a stalled event loop misses.
 */
export class LinkHeartbeat {
  #silentMs = 0;
  #unwrittenMs = 0;
  #unusedMs = 0;
  /** Whether the link has been idle during this silence, which is then longer for no fault. */
  #idled = false;
  /** How long the silence had lasted when it was probed. */
  #probedAfterMs: number | undefined;

  constructor(private readonly calling: boolean) {}

  get due(): boolean {
    if (!this.#idle) return this.#silentMs >= HEARTBEAT_MS;
    if (!this.calling) return this.#silentMs >= IDLE_HEARTBEAT_MS + PROBE_MS;
    return Math.max(this.#silentMs, this.#unwrittenMs) >= IDLE_HEARTBEAT_MS;
  }

  hasStopped(roundTripMs: number): boolean {
    const usualMs = this.#idled ? IDLE_HEARTBEAT_MS : HEARTBEAT_MS;
    const probedMs = Math.min(usualMs, Math.max(HEARTBEAT_MS, this.#probedAfterMs ?? 0)) + PROBE_MS;
    return this.#silentMs > (this.#probedAfterMs === undefined ? SILENCE_MS : probedMs) + 4 * roundTripMs;
  }

  pass(durationMs: number): void {
    this.#silentMs += durationMs;
    this.#unwrittenMs += durationMs;
    this.#unusedMs += durationMs;
    this.#idled ||= this.#idle;
  }

  heard(): void {
    this.#silentMs = 0;
    this.#idled = false;
    this.#probedAfterMs = undefined;
  }

  wrote(): void {
    this.#unwrittenMs = 0;
  }

  /** This end has more to send than control messages. */
  used(): void {
    this.#unusedMs = 0;
  }

  probed(): void {
    this.#probedAfterMs ??= this.#silentMs;
  }

  get #idle(): boolean {
    return this.#unusedMs > IDLE_AFTER_MS;
  }
}
