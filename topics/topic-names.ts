import { isUtf8 } from 'node:buffer';
import { isTopic } from './filters.ts';

const SLOTS = 2 ** 16;
const MAX_CACHED_BYTES = 256;

interface Known {
  name: string;
  /** A character for each byte. For ASCII that is the name itself. */
  spelling: string;
}

/** Turns a topic's bytes into its name. A topic seen before costs no decoding, checking or allocation. */
export class TopicNames {
  readonly #recent = new Map<number, Known>();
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
    const slot = (hash ^ (hash >>> 16)) & (SLOTS - 1);
    this.#last = this.#recent.get(slot);
    if (this.#last && spells(this.#last, buffer, start, end)) return this.#last.name;

    const ascii = bits < 128;
    const name = buffer.toString('utf8', start, end);
    if (!isTopic(name) || !(ascii || isUtf8(buffer.subarray(start, end)))) return undefined;
    if (end - start <= MAX_CACHED_BYTES) {
      this.#recent.set(slot, { name, spelling: ascii ? name : buffer.toString('latin1', start, end) });
    }
    return name;
  }
}

/** From the end, which is where topics tend to differ. */
function spells({ spelling }: Known, buffer: Buffer, start: number, end: number): boolean {
  if (spelling.length !== end - start) return false;
  let index = spelling.length - 1;
  while (index >= 0 && spelling.charCodeAt(index) === buffer[start + index]) index--;
  return index < 0;
}
