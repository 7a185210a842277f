import { isUtf8 } from 'node:buffer';
import { isTopic } from './filters.ts';

/** The table starts again once it is half full, and larger up to a limit. */
const FIRST_SLOTS = 2 ** 7;
const MAX_SLOTS = 2 ** 19;
const MAX_PROBES = 8;
const MAX_CACHED_BYTES = 256;

/** Turns a topic's bytes into its name. A topic seen before costs no decoding, checking or allocation. */
export class TopicNames {
  /**
   * Each slot is a spelling, which has a character for each byte, and a name. A topic is at its hash, or in the next
   * slot that is free. With many topics, a map or an object for each would cost several cache misses more.
   */
  #recent = new Array<string | undefined>(2 * FIRST_SLOTS).fill(undefined);
  #count = 0;
  #lastSlot = 0;

  /** Undefined if the bytes are not a topic. */
  read(buffer: Buffer, start: number, end: number): string | undefined {
    const recent = this.#recent;
    if (spells(recent[2 * this.#lastSlot], buffer, start, end)) return recent[2 * this.#lastSlot + 1];
    let hash = 0;
    let bits = 0;
    for (let at = start; at < end; at++) {
      const byte = buffer[at] as number;
      hash = (Math.imul(hash, 16_777_619) + byte) | 0;
      bits |= byte;
    }
    const mask = (recent.length >> 1) - 1;
    let slot = Math.imul(hash, 0x9e3779b1) >>> Math.clz32(mask);
    for (let probes = 1; ; probes++, slot = (slot + 1) & mask) {
      this.#lastSlot = slot;
      if (spells(recent[2 * slot], buffer, start, end)) return recent[2 * slot + 1];
      if (recent[2 * slot] === undefined || probes === MAX_PROBES) break;
    }

    const ascii = bits < 128;
    const name = buffer.toString('utf8', start, end);
    if (!isTopic(name) || !(ascii || isUtf8(buffer.subarray(start, end)))) return undefined;
    if (end - start <= MAX_CACHED_BYTES) {
      this.#remember(slot, ascii ? name : buffer.toString('latin1', start, end), name);
    }
    return name;
  }

  #remember(slot: number, spelling: string, name: string): void {
    const slots = this.#recent.length / 2;
    this.#recent[2 * slot] = spelling;
    this.#recent[2 * slot + 1] = name;
    if (++this.#count < slots / 2) return;
    this.#recent = new Array<string | undefined>(2 * Math.min(4 * slots, MAX_SLOTS)).fill(undefined);
    this.#count = 0;
  }
}

/** From the end, which is where topics tend to differ. */
function spells(spelling: string | undefined, buffer: Buffer, start: number, end: number): boolean {
  if (spelling?.length !== end - start) return false;
  let index = spelling.length - 1;
  while (index >= 0 && spelling.charCodeAt(index) === buffer[start + index]) index--;
  return index < 0;
}
