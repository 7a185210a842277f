import { isUtf8 } from 'node:buffer';
import { isTopic } from './filters.ts';

const SLOTS = 2 ** 16;
const MAX_CACHED_BYTES = 256;

/** Turns a topic's bytes into its name. A topic seen before costs no decoding, checking or allocation. */
export class TopicNames {
  readonly #recent = new Map<number, string>();
  #last = '';

  /** Undefined if the bytes are not a topic. */
  read(buffer: Buffer, start: number, end: number): string | undefined {
    if (end > start && spells(this.#last, buffer, start, end)) return this.#last;
    let hash = 0;
    for (let at = start; at < end; at++) hash = (Math.imul(hash, 16_777_619) + (buffer[at] as number)) | 0;
    const slot = (hash ^ (hash >>> 16)) & (SLOTS - 1);
    const recent = this.#recent.get(slot);
    if (recent !== undefined && spells(recent, buffer, start, end)) {
      this.#last = recent;
      return recent;
    }

    const name = buffer.toString('utf8', start, end);
    if (!isTopic(name) || !isUtf8(buffer.subarray(start, end))) return undefined;
    const ascii = name.length === end - start;
    if (ascii && name.length <= MAX_CACHED_BYTES) this.#recent.set(slot, name);
    return name;
  }
}

/** From the end, which is where topics tend to differ. */
function spells(name: string, buffer: Buffer, start: number, end: number): boolean {
  if (name.length !== end - start) return false;
  for (let index = name.length - 1; index >= 0; index--)
    if (name.charCodeAt(index) !== buffer[start + index]) return false;
  return true;
}
