import { crc32 } from 'node:zlib';

/** Sorts the subscribing clusters, and rotates them by the topic, so that different topics load different relays. */
export function fanOutOrder(clusters: string[], topic: string, fanOut: number): string[] {
  const sorted = clusters.toSorted();
  // Where all get their copy directly the order does not matter, and one order lets topics share a run.
  const turn = sorted.length > fanOut ? crc32(topic) % sorted.length : 0;
  return [...sorted.slice(turn), ...sorted.slice(0, turn)];
}

/**
 * Splits a fan-out tree into its branches. The sender sends to the first X, and the one at index i forwards to
 * X(i+1) up to X(i+1)+X-1. A branch lists its head and then its levels in turn, so the same rule holds for it again.
 */
export function branches<T>(list: readonly T[], fanOut: number): T[][] {
  return list.slice(0, fanOut).map((_, head) => {
    const branch: T[] = [];
    for (let start = head, width = 1; start < list.length; start = fanOut * (start + 1), width *= fanOut) {
      branch.push(...list.slice(start, start + width));
    }
    return branch;
  });
}
