import { isUtf8 } from 'node:buffer';
import { isTopic } from './filters.ts';

/** The table starts again once it is half full, and larger up to a limit. */
const FIRST_SLOTS = 2 ** 7;
const MAX_SLOTS = 2 ** 19;
const MAX_PROBES = 8;
const MAX_CACHED_BYTES = 256;

interface Known {
  name: string;
  /** A character for each byte. For ASCII that is the name itself. */
  spelling: string;
}

/** Turns a topic's bytes into its name. A topic seen before costs no decoding, checking or allocation. */
export class TopicNames {
  /** By hash, or in the next slot that is free. With many topics, a map would cost several cache misses more. */
  #recent = new Array<Known | undefined>(FIRST_SLOTS).fill(undefined);
  #count = 0;
  #last: Known | undefined;

  /** Undefined if the bytes are not a topic. */
  read(buffer: Buffer, start: number, end: number): string | undefined {
    if (this.#last && spells(this.#last, buffer, start, end)) return this.#last.name;
    let hash = 0;
    let bits = 0;
    for (let at = start; at < end; at++) {
      const byte = buffer[at] as number;
      hash = (Math.imul(hash, 16_777_619) + byte) | 0;
      bits |= byte;
    }
    const mask = this.#recent.length - 1;
    let slot = Math.imul(hash, 0x9e3779b1) >>> Math.clz32(mask);
    for (let probes = 1; ; probes++, slot = (slot + 1) & mask) {
      this.#last = this.#recent[slot];
      if (this.#last && spells(this.#last, buffer, start, end)) return this.#last.name;
      if (!this.#last || probes === MAX_PROBES) break;
    }

    const ascii = bits < 128;
    const name = buffer.toString('utf8', start, end);
    if (!isTopic(name) || !(ascii || isUtf8(buffer.subarray(start, end)))) return undefined;
    if (end - start <= MAX_CACHED_BYTES) {
      this.#remember(slot, { name, spelling: ascii ? name : buffer.toString('latin1', start, end) });
    }
    return name;
  }

  #remember(slot: number, known: Known): void {
    const slots = this.#recent.length;
    this.#recent[slot] = known;
    if (++this.#count < slots / 2) return;
    this.#recent = new Array<Known | undefined>(Math.min(4 * slots, MAX_SLOTS)).fill(undefined);
    this.#count = 0;
  }
}

/** From the end, which is where topics tend to differ. */
function spells({ spelling }: Known, buffer: Buffer, start: number, end: number): boolean {
  if (spelling.length !== end - start) return false;
  let index = spelling.length - 1;
  while (index >= 0 && spelling.charCodeAt(index) === buffer[start + index]) index--;
  return index < 0;
}
