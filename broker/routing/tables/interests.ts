import { crc32 } from 'node:zlib';
import type { Interest } from '../../interest.ts';

/** Filters, each with the interest at the same index. Null removes the filter. */
export interface FilterList {
  filters: string[];
  interests: (Interest | null)[];
}

/** The filters of a record, and their checksum. */
export class Interests extends Map<string, Interest> {
  checksum = 0;

  /** A copy that later changes leave alone. It shares the strings, so even a million take only milliseconds. */
  get list(): FilterList {
    return { filters: [...this.keys()], interests: [...this.values()] };
  }

  put(filter: string, interest: Interest | undefined): void {
    this.checksum = reweigh(this.checksum, filter, this.get(filter), interest);
    if (interest === undefined) this.delete(filter);
    else this.set(filter, interest);
  }

  putAll({ filters, interests }: FilterList): this {
    for (let index = 0; index < filters.length; index++)
      this.put(filters[index] as string, interests[index] ?? undefined);
    return this;
  }
}

/** A checksum is a sum over the filters, so it follows each change without a pass over the rest. */
export function reweigh(
  checksum: number,
  filter: string,
  before: Interest | undefined,
  after: Interest | undefined,
): number {
  return (checksum - weigh(filter, before) + weigh(filter, after)) >>> 0;
}

function weigh(filter: string, interest: Interest | undefined): number {
  return interest === undefined ? 0 : crc32(filter, interest >>> 0);
}
