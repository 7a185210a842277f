import { writeSync } from 'node:fs';

const STANDARD_OUTPUT = 1;
const RETRY_MS = 100;
export const MOST_HELD_BYTES = 2 ** 20;

/**
 * Writes log lines at once, so that the last ones before a crash are not lost. What the output does not take (a full
 * disk, a pipe that is closed or not read) is held up to a limit and tried again. Pino's own destination does not do:
 * it throws on a full disk, sleeps on a full pipe, and gives up for good on a closed one.
 */
export class LogOutput {
  readonly #onResumed: (droppedLines: number, cause: string) => void;
  readonly #writeSome: (bytes: Buffer) => number;
  readonly #held: Buffer[] = [];
  #heldBytes = 0;
  #droppedLines = 0;
  #cause = '';
  #retry: NodeJS.Timeout | undefined;

  /** `onResumed` is called where the gap is, once lines were dropped and the output takes more again. */
  constructor(
    onResumed: (droppedLines: number, cause: string) => void,
    writeSome = (bytes: Buffer): number => writeSync(STANDARD_OUTPUT, bytes),
  ) {
    this.#onResumed = onResumed;
    this.#writeSome = writeSome;
  }

  write(line: string): void {
    if (this.#held.length > 0) this.#flush();
    if (this.#droppedLines > 0 || this.#heldBytes >= MOST_HELD_BYTES) {
      this.#droppedLines++;
      return;
    }
    const bytes = Buffer.from(line);
    this.#held.push(bytes);
    this.#heldBytes += bytes.length;
    if (this.#held.length === 1) this.#flush();
  }

  #flush(): void {
    try {
      for (let bytes = this.#held[0]; bytes; bytes = this.#held[0]) {
        const written = this.#writeSome(bytes);
        this.#heldBytes -= written;
        if (written < bytes.length) this.#held[0] = bytes.subarray(written);
        else this.#held.shift();
      }
    } catch (error) {
      this.#cause = (error as NodeJS.ErrnoException).code ?? String(error);
      this.#retry ??= setTimeout(() => {
        this.#retry = undefined;
        this.#flush();
      }, RETRY_MS).unref();
      return;
    }
    const droppedLines = this.#droppedLines;
    this.#droppedLines = 0;
    if (droppedLines > 0) this.#onResumed(droppedLines, this.#cause);
  }
}
