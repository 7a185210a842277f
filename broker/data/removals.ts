import type { Context } from '../context.ts';
import { decodeJson, type Entry, REMOVAL_KEPT_MS, type Vector, vector, writesBulk } from '../ledger/entry.ts';
import { decodeTestament } from '../ledger/testament.ts';

const LOOK_MS = 5000;
/** Among so many of an author's latest entries nothing goes early, for a member that is put back from a backup. */
const KEPT_ENTRIES = 1000;
const REPORT_ENTRIES = 500;
const RENEW_MS = 24 * 3600_000;
/** As long as any removal lasts, from a report that is just due for renewal. */
const AWAITED_MS = REMOVAL_KEPT_MS + RENEW_MS;

/**
 * Drops the entries that only say that a session or a will is over, once every member has them. Otherwise each client
 * id that was ever used would take room for a month. Members write into the ledger how far they have come, so one that
 * is away is waited for even by those who never met it.
 */
export class Removals {
  /** By author, the number up to which entries have been looked at. */
  readonly #swept = new Map<string, number>();
  #begun = false;
  #behind = false;

  constructor(private readonly context: Context) {}

  tick(): void {
    const look = this.context.wheel.strikes(LOOK_MS);
    if (!look && !this.#behind && this.#begun) return;
    this.#begun = true;
    const own = Object.entries(this.context.ledger.vector(['cluster'])).filter(([author]) => !writesBulk(author));
    this.#report(own);
    this.#behind = this.#sweep(own);
  }

  /** The report of an earlier run counts, since each run that writes is an author, and is remembered for a month. */
  #report(own: [string, number][]): void {
    const { calendar, ledger, self } = this.context;
    const last = ledger.get('progress', self.identity);
    if (last && last.expiresAtMs - calendar.nowMs > AWAITED_MS - RENEW_MS) {
      const reported = readProgress(last);
      const news = own.reduce((sum, [author, number]) => sum + Math.abs(number - (reported[author] ?? 0)), 0);
      if (news < REPORT_ENTRIES) return;
    }
    const value = Buffer.from(JSON.stringify(Object.fromEntries(own)));
    ledger.put({ kind: 'progress', key: self.identity, value, expiresAtMs: calendar.nowMs + AWAITED_MS });
  }

  /** True if there may be more to do. */
  #sweep(own: [string, number][]): boolean {
    const { ledger } = this.context;
    const sweptOf = (author: string): number => this.#swept.get(author) ?? 0;
    const candidates = own.filter(([author, number]) => number - KEPT_ENTRIES > sweptOf(author));
    if (candidates.length === 0) return false;
    const members = ledger.all('progress').map(readProgress);
    // What a removal has replaced may be among the entries that have yet to come.
    if (members.some((theirs) => Object.entries(theirs).some(([author, n]) => ledger.numberOf(author) < n)))
      return false;
    for (const [author, number] of candidates) {
      const after = sweptOf(author);
      const common = Math.min(number - KEPT_ENTRIES, ...members.map((theirs) => theirs[author] ?? 0));
      if (common <= after) continue;
      const { entries, through } = ledger.slice(author, after, common);
      for (const entry of entries) if (this.#isRemoval(entry)) ledger.drop(entry.kind, entry.key);
      this.#swept.set(author, through);
      return true;
    }
    return false;
  }

  #isRemoval({ kind, key, value, author, number }: Entry): boolean {
    const { ledger } = this.context;
    if (kind !== 'mourned' && ((kind !== 'session' && kind !== 'will') || value.length > 0)) return false;
    const current = ledger.get(kind, key);
    if (current?.author !== author || current.number !== number) return false;
    // Of a lost member's will, only the mark says that it has gone out.
    const will = kind === 'mourned' ? ledger.get('will', key)?.value : undefined;
    return !will?.length || String(decodeTestament(will).since) !== value.toString();
  }
}

/** A member whose entry cannot be read has nothing. */
function readProgress(entry: Entry): Vector {
  return decodeJson(vector, entry) ?? {};
}
