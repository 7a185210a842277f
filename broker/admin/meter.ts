import type { Link } from '../../wire/link/link.ts';
import type { Context } from '../context.ts';
import type { Router } from '../routing/router.ts';
import type { Debt, LoggedStream } from '../routing/streams/log.ts';
import type { Figures } from '../routing/survey/messages.ts';

const SAMPLE_MS = 1000;
/** Rates are over so many seconds. */
const SAMPLES = 4;
/** A backlog drains a page at a time, and on a slow link a page takes longer than that. */
const DRAIN_SAMPLES = 60;

interface Sample {
  atMs: number;
  published: number;
  delivered: number;
  sentBytes: Map<Link, number>;
  owedBytes: Map<string, number>;
  /** The last number of each stream that has any in the log. */
  numbered: Map<LoggedStream, number>;
}

interface Level {
  atMs: number;
  bytes: number;
}

/** Of one backlog. */
interface History {
  peakBytes: number;
  /** Since it was last held for somebody who is away, the oldest first. */
  levels: Level[];
}

type Readings = Pick<Figures, 'publishedPerS' | 'deliveredPerS' | 'links' | 'backlogs'>;

/** Turns this broker's totals into rates, so that the first look at it has them. */
export class Meter {
  /** The oldest first. */
  readonly #samples: Sample[] = [];
  /** By cluster, since its backlog began. */
  #histories = new Map<string, History>();

  constructor(
    private readonly context: Context,
    private readonly router: Router,
  ) {}

  tick(): void {
    if (!this.context.wheel.strikes(SAMPLE_MS)) return;
    this.#histories = new Map(this.#backlogs.map(([cluster, debt]) => [cluster, this.#historyOf(cluster, debt)]));
    if (this.#samples.push(this.#sample()) > SAMPLES) this.#samples.shift();
  }

  read(): Readings {
    const now = this.#sample();
    const [then = now] = this.#samples;
    const perS = (total: number, before = 0, sinceMs = then.atMs): number =>
      Math.round((10_000 * (total - before)) / Math.max(SAMPLE_MS, now.atMs - sinceMs)) / 10;
    return {
      publishedPerS: perS(now.published, then.published),
      deliveredPerS: perS(now.delivered, then.delivered),
      links: this.#links.map(([to, link]) => ({
        to,
        roundTripMs: Math.round(10 * link.roundTripMs) / 10,
        bytesPerS: perS(link.bytesSent, then.sentBytes.get(link)),
        queuedBytes: link.queuedBytes,
      })),
      backlogs: this.#backlogs.map(([to, debt]) => {
        const { peakBytes, levels } = this.#historyOf(to, debt);
        const top = levels.reduce((highest, level) => (level.bytes > highest.bytes ? level : highest));
        const start = top.atMs < then.atMs ? top : { atMs: then.atMs, bytes: then.owedBytes.get(to) };
        return { to, bytes: debt.bytes, peakBytes, growthBytesPerS: perS(debt.bytes, start.bytes, start.atMs) };
      }),
    };
  }

  get #links(): [string, Link][] {
    const peers = this.router.representative?.peers;
    return peers?.all.filter(peers.serves).map(({ cluster, link }) => [cluster, link as Link]) ?? [];
  }

  /** What is merely under way is no backlog. */
  get #backlogs(): [string, Debt][] {
    const { debts } = this.router.streams.origin.log;
    const earlier = this.#samples.at(-2)?.numbered;
    const lags = (stream: LoggedStream): boolean => stream.floor < (earlier?.get(stream) ?? 0);
    return [...debts].filter(([cluster, debt]) => debt.bytes > 0 && (this.#isHeld(cluster) || debt.streams.some(lags)));
  }

  #isHeld(cluster: string): boolean {
    const { directory } = this.router.books;
    return !directory.reachable(cluster) || directory.creditors(cluster).absent.length > 0;
  }

  /** Up to now. */
  #historyOf(cluster: string, debt: Debt): History {
    const { bytes } = debt;
    const { peakBytes = 0, levels = [] } = this.#histories.get(cluster) ?? {};
    const earlier = this.#isHeld(cluster) ? [] : levels.slice(-DRAIN_SAMPLES);
    return { peakBytes: Math.max(bytes, peakBytes), levels: [...earlier, { atMs: this.context.clock.nowMs(), bytes }] };
  }

  #sample(): Sample {
    const { clock, counters } = this.context;
    const debts = [...this.router.streams.origin.log.debts].filter(([, { bytes }]) => bytes > 0);
    return {
      atMs: clock.nowMs(),
      published: counters.published,
      delivered: counters.delivered,
      sentBytes: new Map(this.#links.map(([, link]) => [link, link.bytesSent])),
      owedBytes: new Map(debts.map(([cluster, { bytes }]) => [cluster, bytes])),
      numbered: new Map(debts.flatMap(([, { streams }]) => streams.map((stream) => [stream, stream.last] as const))),
    };
  }
}
