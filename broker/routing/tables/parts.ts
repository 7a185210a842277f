import type { TimingWheel, Watch } from '../../heartbeat/timing-wheel.ts';
import { type FilterList, Interests } from './interests.ts';
import type { Change, Part } from './record.ts';

// A large change travels as parts that hold its filters, and then as a change that names them.

const PART_BYTES = 32 * 2 ** 10;
/** What a filter takes in a message beyond its text. */
const FILTER_BYTES = 12;
/** The sender has gone, or the rest was lost. */
const ABANDONED_MS = 120_000;

export function* inParts(change: Change, newId: () => string): Generator<Change | Part> {
  const { key, base, version, filters, interests } = change;
  if (endOfPart(filters, 0) === filters.length) {
    yield change;
    return;
  }
  const transfer = newId();
  for (let start = 0, end = 0; start < filters.length; start = end) {
    end = endOfPart(filters, start);
    const list = { filters: filters.slice(start, end), interests: interests.slice(start, end) };
    yield { type: 'part', transfer, key, base, version, ...list };
  }
  yield { ...change, filters: [], interests: [], parts: { transfer, filters: filters.length } };
}

function endOfPart(filters: string[], start: number): number {
  let end = start;
  for (let bytes = 0; bytes < PART_BYTES && end < filters.length; end++) {
    bytes += FILTER_BYTES + (filters[end] as string).length;
  }
  return end;
}

interface Transfer extends FilterList {
  /** Of a whole record. It grows with each part, so that the last need not take a long turn. */
  gathered: Interests | undefined;
  patience: Watch;
}

/** Puts changes together again. */
export class Parts {
  readonly #transfers = new Map<string, Transfer>();

  constructor(private readonly wheel: TimingWheel) {}

  add(part: Part): void {
    const transfer = this.#transfers.get(part.transfer) ?? this.#begin(part);
    transfer.patience.touch();
    transfer.gathered?.putAll(part);
    part.filters.forEach((filter, index) => {
      transfer.filters.push(filter);
      transfer.interests.push(part.interests[index] ?? null);
    });
  }

  /** The change with all of its filters, unless a part is missing. */
  join({ parts, ...change }: Change): { change: Change; gathered?: Interests } | undefined {
    if (!parts) return { change };
    const transfer = this.#transfers.get(parts.transfer);
    this.#transfers.delete(parts.transfer);
    transfer?.patience.cancel();
    if (transfer?.filters.length !== parts.filters) return undefined;
    const { filters, interests, gathered } = transfer;
    return { change: { ...change, filters, interests }, gathered };
  }

  #begin({ transfer: id, base }: Part): Transfer {
    const patience = this.wheel.watch(ABANDONED_MS, () => this.#transfers.delete(id));
    const transfer = { filters: [], interests: [], gathered: base === 0 ? new Interests() : undefined, patience };
    this.#transfers.set(id, transfer);
    return transfer;
  }
}
