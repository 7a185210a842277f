import { setImmediate as nextTurn } from 'node:timers/promises';
import { sequenceOf } from '../client-jms-shim/message/decode.ts';
import type { Publication } from '../client-jms-shim/mqtt/publication.ts';
import { senderTopicOf } from '../client-jms-shim/services/addresses.ts';
import { isUnder } from '../topics/filters.ts';
import { INBOX_ROOT, isService } from '../topics/services.ts';
import { SetupError } from '../wire/errors.ts';
import { printable } from './output/printable.ts';

export interface PrintFlags {
  verbose?: boolean;
  sender?: boolean;
  sequence?: boolean;
  count?: number;
}

/** Prints messages on standard output, and tells when each has been taken. */
export class Printer {
  /** Resolves at the count, or when nobody reads the output any more. Rejects if the output fails. */
  readonly finished: Promise<void>;
  printed = 0;
  readonly #flags: PrintFlags;
  #stopped = false;
  #writing: Promise<boolean> | undefined;
  #finish: (error?: NodeJS.ErrnoException) => void = () => {};

  constructor(flags: PrintFlags) {
    this.#flags = flags;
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
  async print(message: Publication): Promise<boolean> {
    if (this.#stopped) return false;
    const line = Buffer.concat([Buffer.from(headOf(message, this.#flags)), message.payload, Buffer.from('\n')]);
    this.#writing = new Promise((resolve) => process.stdout.write(line, (error) => resolve(!error)));
    const taken = await this.#writing;
    this.#writing = undefined;
    if (taken && ++this.printed === this.#flags.count) this.#finish();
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

function headOf(message: Publication, { sequence, sender, verbose }: PrintFlags): string {
  const words = [
    sequence && `${sequenceOf(message) ?? '-'}`,
    sender && describeSender(message),
    verbose && message.topic,
  ];
  return words.map((word) => (word ? `${word} ` : '')).join('');
}

/** On any other topic the broker sets no address, so one that is there is the publisher's own claim. */
function describeSender(message: Publication): string {
  const addressed = isService(message.topic) || isUnder(INBOX_ROOT, message.topic);
  return (addressed && printable(senderTopicOf(message))) || '-';
}
