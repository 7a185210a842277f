// An ID is a serial, which rises with each admission, and for a reserve this on top. So the lowest ID represents, and
// the highest serial is the newest member, whatever each was at an earlier start.
const RESERVE_IDS = 1_000_000_000;

/** A reserve is a broker that represents only when no other can. */
export function idOf(serial: number, reserve: boolean | undefined): number {
  return reserve ? RESERVE_IDS + serial : serial;
}

export function serialOf(id: number): number {
  return id % RESERVE_IDS;
}

/** 0 for nobody. */
export function highestSerial(members: readonly { id: number }[]): number {
  return members.reduce((newest, { id }) => Math.max(newest, serialOf(id)), 0);
}

export function sortedById<T extends { id: number }>(members: readonly T[]): T[] {
  return members.toSorted((a, b) => a.id - b.id);
}
