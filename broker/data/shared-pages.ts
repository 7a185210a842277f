import type { Message, Qos } from '../message.ts';
import type { Store } from '../storage/store.ts';

/** Below these, a copy for each queue costs less than a row of its own. */
const MIN_MESSAGE_BYTES = 1024;
const MIN_TOTAL_BYTES = 256 * 2 ** 10;

/** A page of one message that many queues hold. */
export interface SharedPage {
  messages: Buffer;
  /** Writes it, once, and gives its row. The row goes with the last queue that names it. */
  store(): number;
}

/** Keeps a large message for many sessions once, in memory and on disk. */
export class SharedPages {
  #lastRow: number;

  constructor(private readonly store: Store) {
    this.#lastRow = store.row<{ page: number | null }>('SELECT max(page) AS page FROM shared_pages')?.page ?? 0;
  }

  /** Gives the page for the message as each session gets it, or nothing if the message is not worth sharing. */
  of(message: Message, sessions: number): ((qos: Qos) => SharedPage) | undefined {
    const { bytes } = message;
    if (sessions < 2 || bytes < MIN_MESSAGE_BYTES || bytes * sessions < MIN_TOTAL_BYTES) return undefined;
    const pages = new Map<string, SharedPage>();
    return (qos) => {
      const variant = `${qos} ${message.retain} ${message.identifiers.toString('hex')}`;
      const page = pages.get(variant) ?? this.#page(message.encode(qos));
      pages.set(variant, page);
      return page;
    };
  }

  #page(messages: Buffer): SharedPage {
    let row: number | undefined;
    const store = (): number => {
      if (row !== undefined) return row;
      row = ++this.#lastRow;
      this.store.write('INSERT INTO shared_pages VALUES (?, ?)', row, messages);
      return row;
    };
    return { messages, store };
  }
}
