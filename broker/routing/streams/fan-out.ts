import { crc32 } from 'node:zlib';

/** Sorts the subscribing clusters, and rotates them by the topic, so that different topics load different relays. */
export function fanOutOrder(clusters: string[], topic: string, fanOut: number): string[] {
  const sorted = clusters.toSorted();
  // Where all get their copy directly the order does not matter, and one order lets topics share a run.
  const turn = sorted.length > fanOut ? crc32(topic) % sorted.length : 0;
  return [...sorted.slice(turn), ...sorted.slice(0, turn)];
}
