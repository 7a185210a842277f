// Every run is seeded, so the same ones are made each time. For others, and more of them:
//   FUZZ_SEED=1000 FUZZ_SCALE=50 npx ava --timeout 30m "build/test/fuzz/*.test.js"
import { runInNewContext } from 'node:vm';
import { Random } from '../simulator/random.ts';

export const SEED = Number(process.env.FUZZ_SEED ?? 1);
export const SCALE = Number(process.env.FUZZ_SCALE ?? 1);

const HANG_MS = 30_000;
/** Above the buffers that are made whatever comes in, and far below the lengths that mutations claim. */
const LARGEST_BUFFER_BYTES = 4 * 2 ** 20;

/** Makes `count` runs. Each fails on an exception, a hang, or a buffer whose size a length field must have chosen. */
export function fuzz(t, count, run) {
  for (let seed = SEED; seed < SEED + count * SCALE; seed++) {
    try {
      guarded(() => run(new Random(seed), seed));
    } catch (error) {
      t.log(`FUZZ_SEED=${seed} repeats this`);
      throw error;
    }
  }
  t.pass();
}

export function guarded(action) {
  const { alloc, allocUnsafe, allocUnsafeSlow } = Buffer;
  let largestBytes = 0;
  for (const [name, allocate] of Object.entries({ alloc, allocUnsafe, allocUnsafeSlow })) {
    Buffer[name] = (bytes, ...rest) => {
      largestBytes = Math.max(largestBytes, bytes);
      return allocate(bytes, ...rest);
    };
  }
  try {
    // Only the vm module can interrupt a loop that never yields.
    runInNewContext('action()', { action }, { timeout: HANG_MS });
  } finally {
    Object.assign(Buffer, { alloc, allocUnsafe, allocUnsafeSlow });
  }
  if (largestBytes > LARGEST_BUFFER_BYTES) throw new Error(`a buffer of ${largestBytes} bytes was asked for`);
}

/** Gives what `decode` does, or undefined if it refuses the input with one of these errors. */
export function tolerating(errors, input, decode) {
  try {
    return decode();
  } catch (error) {
    if (errors.some((kind) => error instanceof kind)) return undefined;
    error.message += `, for the input ${input.toString('hex')}`;
    throw error;
  }
}
