import type { Context } from '../../context.ts';
import type { Echo, Echoed, Notice } from '../streams/notices.ts';

const LONGEST_WAIT_MS = 5000;
/** A dial and two echoes take five round trips, and some work. A cluster that needs longer is not the nearest. */
const WAIT_ROUND_TRIPS = 8;
const WAIT_WORK_MS = 100;
/** Those that might become the nearest are measured often. To do that for all would keep a link to each. */
const CONTENDERS = 3;
const CONTENDER_MS = 10_000;
const OUTSIDER_MS = 300_000;

/** What is known of the round trip to one cluster. */
interface Gauge {
  cluster: string;
  roundTripMs: number;
  /** It has had a second echo. The first may have waited for a link to be dialled. */
  settled: boolean;
  begunAtMs: number;
  askedAtMs: number;
}

/** Measures the way that a message would take to a cluster and back, relays included, and only while it matters. */
export class RoundTrips {
  readonly #gauges = new Map<string, Gauge>();

  constructor(
    private readonly context: Context,
    private readonly notify: (notice: Notice) => void,
  ) {}

  /** It is not `sure` while a cluster that has yet to answer may turn out to be nearer. */
  nearest(clusters: string[]): { cluster: string; sure: boolean } {
    const nowMs = this.context.clock.nowMs();
    const gauges = clusters.map((cluster) => this.#gauge(cluster, nowMs)).sort((a, b) => a.roundTripMs - b.roundTripMs);
    for (const [rank, gauge] of gauges.entries()) {
      if (nowMs - gauge.askedAtMs < (rank < CONTENDERS || !gauge.settled ? CONTENDER_MS : OUTSIDER_MS)) continue;
      gauge.askedAtMs = nowMs;
      this.#ask(gauge.cluster, undefined);
    }
    const { cluster, roundTripMs } = gauges[0] as Gauge;
    const waitMs = Math.min(LONGEST_WAIT_MS, WAIT_ROUND_TRIPS * roundTripMs + WAIT_WORK_MS);
    return { cluster, sure: gauges.every(({ settled, begunAtMs }) => settled || nowMs - begunAtMs >= waitMs) };
  }

  /** On the representative. */
  answer(echo: Echo): void {
    this.notify({ ...echo, type: 'echoed', from: echo.to, to: echo.from });
  }

  answered({ from, origin, sentAtMs, firstMs }: Echoed): void {
    const { clock, self } = this.context;
    const gauge = origin === self.identity ? this.#gauges.get(from) : undefined;
    const tookMs = clock.nowMs() - sentAtMs;
    // An echo from before a restart goes by another clock.
    if (!gauge || sentAtMs < gauge.begunAtMs || tookMs < 0) return;
    if (firstMs === undefined) this.#ask(from, tookMs);
    else gauge.settled = true;
    if (firstMs !== undefined || !gauge.settled) gauge.roundTripMs = Math.min(tookMs, firstMs ?? tookMs);
  }

  #gauge(cluster: string, nowMs: number): Gauge {
    const gauge = this.#gauges.get(cluster) ?? {
      cluster,
      roundTripMs: Number.MAX_SAFE_INTEGER,
      settled: false,
      begunAtMs: nowMs,
      askedAtMs: Number.NEGATIVE_INFINITY,
    };
    this.#gauges.set(cluster, gauge);
    return gauge;
  }

  #ask(to: string, firstMs: number | undefined): void {
    const { clock, self } = this.context;
    this.notify({ type: 'echo', from: self.cluster, to, origin: self.identity, sentAtMs: clock.nowMs(), firstMs });
  }
}
