import { matches } from '../../../topics/filters.ts';
import type { Site } from '../../boundary.ts';
import type { BridgeAddress } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { decodeJson, type Entry, REMOVAL_KEPT_MS } from '../../ledger/entry.ts';
import { type SpanRecord, spanRecord } from './records.ts';

/** The bridges of all clusters. Where several have one destination, the first cluster by name carries what it can. */
export class Spans {
  readonly #records = new Map<string, SpanRecord>();

  constructor(
    private readonly context: Context,
    private readonly site: Site,
  ) {
    for (const entry of context.ledger.all('span')) this.#note(entry);
    context.ledger.watch('span', (entry) => this.#note(entry));
  }

  /** Says what a bridge that runs here carries, or that it no longer runs here. */
  set({ cluster, name, destination }: BridgeAddress, span: Pick<SpanRecord, 'in' | 'out' | 'since'> | undefined): void {
    const { calendar, ledger, self } = this.context;
    const key = `${cluster} ${name}`;
    if (!span && this.#records.get(key)?.host !== self.identity) return;
    const value = Buffer.from(span ? JSON.stringify({ cluster, host: self.identity, destination, ...span }) : '');
    if (ledger.get('span', key)?.value.equals(value)) return;
    ledger.put({ kind: 'span', key, value, expiresAtMs: span ? 0 : calendar.nowMs + REMOVAL_KEPT_MS });
    this.#note(ledger.get('span', key) as Entry);
  }

  hostOf({ cluster, name }: BridgeAddress): string | undefined {
    return this.#records.get(`${cluster} ${name}`)?.host;
  }

  /** Whether another brings this remote topic in, at this QoS, and has done so since before a network time. */
  bringsIn(own: BridgeAddress, topic: string, qos: number, since: number): boolean {
    const brings = (span: SpanRecord): boolean =>
      span.since < since && span.in.some(([filter, granted]) => granted >= qos && matches(filter, topic));
    return this.#any(own, brings);
  }

  /** Whether another sends this topic out to the same destination. */
  takesOut(own: BridgeAddress, topic: string): boolean {
    return this.#any(own, ({ out }) => out.some((filter) => matches(filter, topic)));
  }

  #any({ cluster, destination }: BridgeAddress, test: (span: SpanRecord) => boolean): boolean {
    for (const span of this.#records.values()) {
      const senior = span.destination === destination && span.cluster < cluster;
      if (senior && this.site.isPresent(span.cluster, span.host) && test(span)) return true;
    }
    return false;
  }

  #note(entry: Entry): void {
    const record = decodeJson(spanRecord, entry);
    if (record) this.#records.set(entry.key, record);
    else this.#records.delete(entry.key);
  }
}
