import { setImmediate as nextTurn } from 'node:timers/promises';
import { SetupError } from '../wire/errors.ts';

/** Prints messages on standard output, and tells when each has been taken. */
export class Printer {
  /** Resolves at the count, or when nobody reads the output any more. Rejects if the output fails. */
  readonly finished: Promise<void>;
  printed = 0;
  readonly #verbose: boolean;
  readonly #count: number | undefined;
  #stopped = false;
  #writing: Promise<boolean> | undefined;
  #finish: (error?: NodeJS.ErrnoException) => void = () => {};

  constructor({ verbose = false, count }: { verbose?: boolean; count?: number }) {
    this.#verbose = verbose;
    this.#count = count;
    this.finished = new Promise((resolve, reject) => {
      this.#finish = (error) => {
        this.stop();
        if (!error || error.code === 'EPIPE') resolve();
        else reject(new SetupError(`cannot write the messages (${error.code}): check where the output goes`));
      };
    });
    process.stdout.on('error', this.#finish);
  }

  /** Resolves with whether the output took the message. Await it before the next call. */
  async print(topic: string, payload: Buffer): Promise<boolean> {
    if (this.#stopped) return false;
    const line = Buffer.concat([Buffer.from(this.#verbose ? `${topic} ` : ''), payload, Buffer.from('\n')]);
    this.#writing = new Promise((resolve) => process.stdout.write(line, (error) => resolve(!error)));
    const taken = await this.#writing;
    this.#writing = undefined;
    if (taken && ++this.printed === this.#count) this.#finish();
    return taken;
  }

  /** Takes no further message. */
  stop(): void {
    this.#stopped = true;
  }

  /** Waits for the message that is being written, and for those that were read and only wait for their turn. */
  async flush(): Promise<void> {
    do {
      await this.#writing;
      await nextTurn();
    } while (this.#writing);
  }
}
