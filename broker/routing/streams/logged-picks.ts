import { isService, SERVICE_ROOT } from '../../../topics/services.ts';
import { ByteWriter } from '../../../wire/bytes.ts';
import { bridgeOf } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { eachMessage, type Message, NO_PICKS, type Pick } from '../../message.ts';
import { REPORT } from '../../postmark.ts';
import type { Log, LoggedStream } from './log.ts';
import { decodeParcel, encodeParcel, type Parcel, type Run } from './parcel.ts';

const SEARCH_BYTES = 2 * 2 ** 20;

/** The messages of one stream that were picked for one broker. */
export interface Lot {
  cluster: string;
  stream: LoggedStream;
  broker: string;
  /** One bridge, or all instances of services, or reports. It is empty for all shared groups. */
  party: string;
  /** They lie after the first number and up to the second, which is infinite while some have no number yet. */
  settled: number;
  last: number;
  /** How far each search has come. */
  searched: Map<string, number>;
}

type Row = Omit<Lot, 'stream' | 'searched'> & { stream: string };

/** True if the message has gone elsewhere instead. It may be changed. */
export type Withdrawal = (message: Message, pick: Pick) => boolean;

/** What the log has for picked brokers that they are not known to have stored, and the way to take that back. */
export class LoggedPicks {
  /** By party, oldest first. */
  readonly #lots = new Map<string, Map<string, Lot>>();
  readonly #unnumbered = new Set<Lot>();
  /** By entry, the parcels with picks that the store does not show yet. */
  readonly #unsynced = new Map<number, Parcel>();

  constructor(
    private readonly context: Context,
    private readonly log: Log,
    private readonly appendNow: () => void,
  ) {
    context.store.write('DELETE FROM lots WHERE (cluster, stream) NOT IN (SELECT cluster, stream FROM debts)');
    for (const row of context.store.rows<Row>('SELECT * FROM lots ORDER BY rowid')) {
      const stream = log.find(row.cluster, row.stream);
      if (stream) Object.assign(this.#open(row, stream, row.party), { settled: row.settled, last: row.last });
    }
  }

  get all(): Lot[] {
    return [...this.#lots.values()].flatMap((lots) => [...lots.values()]);
  }

  of(party: string): Iterable<Lot> {
    return this.#lots.get(party)?.values() ?? [];
  }

  /** For a message that joins the next entry. */
  note(pick: Pick, track: number): void {
    const lot = this.#open(pick, this.log.current(pick.cluster, track), partyOf(pick));
    lot.last = Number.POSITIVE_INFINITY;
    this.#unnumbered.add(lot);
  }

  appended(entry: number, parcel: Parcel): void {
    if (this.#unnumbered.size === 0) return;
    for (const lot of this.#unnumbered) {
      lot.last = lot.stream.last;
      this.#save(lot);
    }
    this.#unnumbered.clear();
    this.#keepUntilSynced(entry, parcel);
  }

  /** Saves what the brokers have acknowledged, or a restart would have all of that picked again. */
  settle(): void {
    for (const lot of this.all) if (settledOf(lot) > lot.settled) this.#save(lot);
  }

  /**
   * Offers the next part of a lot, in order. A pick that is withdrawn leaves the log in the same transaction, so a broker
   * that returns is not given it. A search that takes all needs no name.
   */
  withdraw(lot: Lot, withdrawal: Withdrawal, search?: string): void {
    const after = Math.max(settledOf(lot), lot.searched.get(search ?? '') ?? 0);
    if (after >= lot.last) return;
    this.appendNow();
    const { parcels, through } = this.#read(lot, after);
    for (const [entry, parcel] of parcels) {
      const runs = parcel.runs.map((run) => this.#revise(lot, run, after, withdrawal));
      if (runs.every((run, index) => run === parcel.runs[index])) continue;
      this.context.store.write('UPDATE log SET parcel = ? WHERE entry = ?', encodeParcel({ ...parcel, runs }), entry);
      this.#keepUntilSynced(entry, { ...parcel, runs });
    }
    if (search !== undefined) lot.searched.set(search, through);
    else this.#save(Object.assign(lot, { settled: through }));
  }

  #read({ cluster, stream, last }: Lot, after: number): { parcels: [number, Parcel][]; through: number } {
    const rows = this.context.store.rows<{ entry: number; last: number; parcel: Buffer }>(
      `SELECT entry, last, parcel FROM debts JOIN log USING (entry)
       WHERE cluster = ? AND stream = ? AND last > ? AND last <= ? ORDER BY last`,
      ...[cluster, stream.id, after, Math.min(last, stream.synced)],
    );
    const parcels: [number, Parcel][] = [];
    let roomBytes = SEARCH_BYTES;
    for (const row of rows) {
      parcels.push([row.entry, this.#unsynced.get(row.entry) ?? decodeParcel(row.parcel)]);
      roomBytes -= row.parcel.length;
      if (roomBytes <= 0) return { parcels, through: row.last };
    }
    const isNew = ({ stops }: Run): boolean =>
      stops.some((one) => one.cluster === cluster && one.first > stream.synced);
    const tail = [...this.#unsynced].filter(([, parcel]) => parcel.stream === stream.id && parcel.runs.some(isNew));
    return { parcels: [...parcels, ...tail], through: last };
  }

  /** The same run if nothing was withdrawn from it. */
  #revise({ cluster, stream, broker, party }: Lot, run: Run, after: number, withdrawal: Withdrawal): Run {
    let number = run.stops.find((stop) => stop.cluster === cluster)?.first;
    if (number === undefined) return run;
    const out = new ByteWriter();
    let revised = false;
    for (const message of eachMessage(run.messages, this.context.topics)) {
      message.track = stream.track;
      const isOurs = (pick: Pick): boolean => pick.broker === broker && partyOf(pick) === party;
      const kept =
        number++ > after && message.picks.filter((pick) => !(isOurs(pick) && withdrawal(message.copy(), pick)));
      if (kept && kept.length < message.picks.length) {
        message.picks = kept.length > 0 ? kept : NO_PICKS;
        revised = true;
      }
      message.write(out, message.qos);
    }
    return revised ? { ...run, messages: out.take() } : run;
  }

  #keepUntilSynced(entry: number, parcel: Parcel): void {
    this.#unsynced.set(entry, parcel);
    this.context.store.whenSynced(() => this.#unsynced.get(entry) === parcel && this.#unsynced.delete(entry));
  }

  #open({ cluster, broker }: Omit<Pick, 'share'>, stream: LoggedStream, party: string): Lot {
    const lots = this.#lots.get(party) ?? new Map<string, Lot>();
    const key = keyOf(cluster, stream, broker);
    const known = lots.get(key);
    if (known) return known;
    const lot = { cluster, stream, broker, party, settled: stream.last, last: stream.last, searched: new Map() };
    this.#lots.set(party, lots.set(key, lot));
    return lot;
  }

  #save(lot: Lot): void {
    const { store } = this.context;
    const { cluster, stream, broker, party, last } = lot;
    const key = [cluster, stream.id, broker, party];
    // It is saved once it has its numbers.
    if (last === Number.POSITIVE_INFINITY) return;
    lot.settled = settledOf(lot);
    if (lot.settled < last) {
      const update = 'ON CONFLICT DO UPDATE SET settled = excluded.settled, last = excluded.last';
      store.write(`INSERT INTO lots VALUES (?, ?, ?, ?, ?, ?) ${update}`, ...key, lot.settled, last);
      return;
    }
    store.write('DELETE FROM lots WHERE cluster = ? AND stream = ? AND broker = ? AND party = ?', ...key);
    this.#lots.get(party)?.delete(keyOf(cluster, stream, broker));
    if (this.#lots.get(party)?.size === 0) this.#lots.delete(party);
  }
}

export function isServiceLot({ party }: Lot): boolean {
  return isService(party);
}

export function isOwed(lot: Lot): boolean {
  return settledOf(lot) < lot.last;
}

function partyOf({ share }: Pick): string {
  if (!isService(share)) return bridgeOf(share);
  return share === REPORT ? REPORT : SERVICE_ROOT;
}

function settledOf({ stream, broker, settled }: Lot): number {
  return Math.max(settled, stream.floor, stream.cursors.get(broker) ?? 0);
}

function keyOf(cluster: string, stream: LoggedStream, broker: string): string {
  return `${cluster} ${stream.id} ${broker}`;
}
