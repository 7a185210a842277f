import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** The most that V8 ever lets a heap grow by between two full collections. */
const SMALL_HEAP_PERCENT = 300;
const LARGE_HEAP_PERCENT = 50;
const LARGE_HEAP_BYTES = 96 * 2 ** 20;
const ADJUST_MS = 1000;

/**
 * V8 counts the buffers that messages pass through, up to 32 MiB, against the room that it leaves the heap. Left
 * alone, it collects a small heap twenty times a second under load, which takes a third of a broker's time.
 */
export function leaveHeapHeadroom(): void {
  const adjust = (): void => {
    const large = getHeapStatistics().used_heap_size > LARGE_HEAP_BYTES;
    setFlagsFromString(`--heap-growing-percent=${large ? LARGE_HEAP_PERCENT : SMALL_HEAP_PERCENT}`);
  };
  adjust();
  setInterval(adjust, ADJUST_MS).unref();
}
