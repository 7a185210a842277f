import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { decodeJson, REMOVAL_KEPT_MS } from '../../ledger/entry.ts';
import { type HostRecord, hostRecord } from './records.ts';

const CANVASS_MS = 3000;
/** After a power cut, the host may be only a little slower to start. */
const START_MS = 10_000;
/** When the parts of a split meet, a host's entry may come before the roster that lists it. */
const MERGE_MS = 3000;
/** A member that may itself be the one cut off takes over after this. Two hosts do less harm than none. */
const DOUBT_S = 30;

const IDLE = { protocol: null, backlog: 0, problem: null };
const VACANT: HostRecord = { host: null, hostName: '', url: '', lastError: null, filters: [], since: 0, ...IDLE };

/**
 * Which member runs a bridge. Any that has it configured claims it when there is no host in reach, and the latest
 * claim stands. Nobody claims it from a host that is there, so it stays where it has moved to.
 */
export class Hosting {
  record: HostRecord;
  /** While this holds, others may know better. */
  #asking = true;
  /** A host that has not been seen yet is left alone until then. */
  #patientUntilMs = START_MS;
  #yieldedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly name: string,
  ) {
    this.record = this.#read();
    // What an earlier run wrote of its connection is over.
    if (this.#own) this.record = { ...this.record, ...IDLE };
    routing.whenReady(() => this.#ask());
  }

  get role(): 'undecided' | 'host' | 'standby' {
    if (this.#asking) return 'undecided';
    return this.#own ? 'host' : this.successor ? 'standby' : 'undecided';
  }

  /** The host, if that is another member and in reach. */
  get successor(): string | undefined {
    const { host } = this.record;
    return host && !this.#own && this.routing.members.awayS(host) === undefined ? host : undefined;
  }

  /** Another member has written. One that was cut off and got nowhere does not displace a host that is connected. */
  changed(): void {
    const [before, record] = [this.record, this.#read()];
    if (this.#own) this.#yieldedAtMs = this.context.wheel.nowMs;
    if (this.#own && before.protocol && record.host !== before.host && !record.protocol) this.#write(before);
    else this.record = record;
  }

  /** Becomes the host, if there is none. */
  claim(url: string): void {
    const { self, wheel } = this.context;
    const { members } = this.routing;
    const { host } = this.record;
    if (this.successor) this.#patientUntilMs = 0;
    if (this.#asking || this.#own || this.successor) return;
    const patient = wheel.nowMs < Math.max(this.#patientUntilMs, this.#yieldedAtMs + MERGE_MS);
    if (host && (patient || ((members.awayS(host) ?? 0) < DOUBT_S && !members.isLost(host)))) return;
    this.#write({ ...this.record, ...IDLE, host: self.identity, hostName: self.name, url });
    this.#ask();
  }

  resign(): void {
    if (!this.#asking) this.update({ ...IDLE, host: null });
  }

  /** Only just later than the entry, so as not to outrank a claim that was made behind a cut. */
  update(change: Partial<HostRecord>): void {
    const record = { ...this.record, ...change };
    if (!this.#own || JSON.stringify(record) === JSON.stringify(this.record)) return;
    this.#write(record, (this.context.ledger.get('bridge', this.name)?.stamp ?? 0) + 1);
  }

  get #own(): boolean {
    return this.record.host === this.context.self.identity;
  }

  #ask(): void {
    this.#asking = true;
    this.routing.members.canvass(undefined, CANVASS_MS, () => {
      this.#asking = false;
    });
  }

  #read(): HostRecord {
    return decodeJson(hostRecord, this.context.ledger.get('bridge', this.name)) ?? VACANT;
  }

  #write(record: HostRecord, stamp?: number): void {
    const { calendar, ledger } = this.context;
    const expiresAtMs = record.host ? 0 : calendar.nowMs + REMOVAL_KEPT_MS;
    ledger.put({ kind: 'bridge', key: this.name, value: Buffer.from(JSON.stringify(record)), stamp, expiresAtMs });
    this.record = record;
  }
}
