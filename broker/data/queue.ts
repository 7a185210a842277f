import { ByteReader, ByteWriter, NO_BYTES } from '../../wire/bytes.ts';
import { Fifo } from '../../wire/fifo.ts';
import type { Context } from '../context.ts';
import { Message, type Qos, skipMessages } from '../message.ts';
import type { SharedPage } from './shared-pages.ts';

const PAGE_BYTES = 256 * 2 ** 10;
export const MEMORY_BYTES = 2 * 2 ** 20;

interface Page {
  first: number;
  last: number;
  /** How many bytes the queue has ever been given, up to the end of this page. */
  endByte: number;
  messages: Buffer;
  /** It may not be read before the store has synced. */
  gated?: boolean;
}

const AFTER = 'FROM queues LEFT JOIN shared_pages ON page = shared WHERE session = ? AND last > ? ORDER BY last';
const PAGES_AFTER = `SELECT first, last, end_byte AS endByte, coalesce(queues.messages, shared_pages.messages) AS messages ${AFTER}`;
const NEXT_START = `SELECT end_byte - coalesce(length(queues.messages), length(shared_pages.messages)) AS startByte ${AFTER}`;

/**
 * One session's messages, numbered from 1. A durable queue writes all of them to disk. Any other writes only those
 * that do not fit in memory. Either way, memory holds just what the reader is about to need.
 */
export class Queue {
  /** The number of the last message added. */
  last = 0;
  /** The number of the last message read. */
  position = 0;

  // Messages gather in the open page, which is sealed once a turn. Each `Through` is the last number of its kind.
  readonly #open = new ByteWriter();
  #openGated = false;
  #sealedThrough = 0;
  #sealedBytes = 0;
  #storedThrough = 0;
  #freedThrough = 0;
  #freeable = 0;

  // The pages in memory follow the one being read without a gap. Whatever follows them is on disk.
  #reading = false;
  #ahead = new Fifo<Page>();
  #aheadBytes = 0;
  #aheadThrough = 0;
  #page = NO_BYTES;
  #offset = 0;
  #readBytes = 0;
  readonly #message = new Message();

  constructor(
    private readonly context: Context,
    private readonly session: number,
    private readonly durable: boolean,
    private readonly readable: () => void,
  ) {}

  get unreadBytes(): number {
    return this.#sealedBytes + this.#open.length - this.#readBytes;
  }

  /** Takes up what an earlier run left on disk. */
  restore(acknowledged: number): void {
    const tail = this.context.store.row<{ last: number; endByte: number }>(
      'SELECT last, end_byte AS endByte FROM queues WHERE session = ? ORDER BY last DESC LIMIT 1',
      this.session,
    );
    this.last = this.#sealedThrough = this.#storedThrough = Math.max(tail?.last ?? 0, acknowledged);
    this.#sealedBytes = this.#readBytes = tail?.endByte ?? 0;
    this.stopReading(acknowledged);
  }

  /** A gated message is not read until the open transaction is synced. All of a durable queue's are. */
  add(message: Message, qos: Qos, gated: boolean, shared: SharedPage | undefined): void {
    const { clock, store } = this.context;
    const gate = gated || this.durable;
    if (shared) {
      this.#seal();
      this.last++;
      this.#addPage(shared.messages, gate, shared);
      return;
    }
    if (gate && !this.#openGated) store.beforeCommit(this.#seal);
    else if (this.#open.length === 0) clock.defer(this.#seal);
    this.#openGated ||= gate;
    this.last++;
    const before = this.#open.length;
    message.write(this.#open, qos);
    if (this.durable) store.expect(this.#open.length - before);
    if (this.#open.length >= PAGE_BYTES) this.#seal();
  }

  startReading(): void {
    this.#reading = true;
  }

  /** Lets go of the memory. Reading will go on after the message numbered `acknowledged`. */
  stopReading(acknowledged: number): void {
    this.#reading = false;
    this.#ahead = new Fifo();
    this.#aheadBytes = this.#offset = 0;
    this.#page = this.#message.buffer = NO_BYTES;
    this.position = this.#aheadThrough = acknowledged;
    const next = this.context.store.row<{ startByte: number }>(NEXT_START, this.session, acknowledged);
    if (next) this.#readBytes = next.startByte;
  }

  next(): Message | undefined {
    if (this.#offset >= this.#page.length && !this.#turnPage()) return undefined;
    this.#offset = this.#message.read(this.#page, this.#offset, this.context.topics).end;
    this.position++;
    return this.#message;
  }

  /** Gives back the disk space of the messages up to this number. */
  free(through: number): void {
    this.#freeable = through;
    if (this.#freedThrough < this.#storedThrough) this.context.store.withNextCommit(this.#deletePages);
  }

  discard(): void {
    this.#takeOpen();
    this.#reading = false;
    this.free(Number.MAX_SAFE_INTEGER);
  }

  readonly #deletePages = (): void => {
    this.#freedThrough = this.#freeable;
    this.context.store.write('DELETE FROM queues WHERE session = ? AND last <= ?', this.session, this.#freeable);
  };

  readonly #seal = (): void => {
    const gated = this.#openGated;
    if (this.#open.length > 0) this.#addPage(this.#takeOpen(), gated, undefined);
  };

  #takeOpen(): Buffer {
    if (this.durable) this.context.store.expect(-this.#open.length);
    this.#openGated = false;
    return this.#open.take();
  }

  #addPage(messages: Buffer, gated: boolean, shared: SharedPage | undefined): void {
    const { store } = this.context;
    const fits = this.#reading && this.#aheadThrough === this.#sealedThrough && this.#aheadBytes < MEMORY_BYTES;
    const endByte = this.#sealedBytes + messages.length;
    const page: Page = { first: this.#sealedThrough + 1, last: this.last, endByte, messages, gated: gated || !fits };
    this.#sealedBytes = endByte;
    this.#sealedThrough = this.last;

    if (fits) this.#keep(page);
    if (this.durable || !fits) {
      const content = shared ? [null, shared.store()] : [messages, null];
      store.write(
        'INSERT INTO queues VALUES (?, ?, ?, ?, ?, ?)',
        this.session,
        page.first,
        page.last,
        endByte,
        ...content,
      );
      this.#storedThrough = page.last;
      // Its messages were withdrawn before it was sealed.
      if (page.last <= this.#freeable) this.#deletePages();
    }
    const open = (): void => {
      page.gated = false;
      this.readable();
    };
    if (page.gated) store.whenSynced(open);
    else open();
  }

  #keep(page: Page): void {
    this.#ahead.push(page);
    this.#aheadBytes += page.messages.length;
    this.#aheadThrough = page.last;
  }

  #turnPage(): boolean {
    this.#page = this.#message.buffer = NO_BYTES;
    this.#offset = 0;
    if (this.#ahead.length === 0 && this.#aheadThrough < this.#storedThrough) {
      for (const page of this.context.store.rows<Page>(PAGES_AFTER, this.session, this.#aheadThrough)) {
        this.#keep(page);
        if (this.#aheadBytes >= PAGE_BYTES) break;
      }
    }
    const page = this.#ahead.at(0);
    if (!page || page.gated) return false;
    this.#ahead.shift();
    this.#aheadBytes -= page.messages.length;
    this.#readBytes = page.endByte;
    // A client that returns may acknowledge ahead of the reader, and so free pages that were never read again.
    this.position = Math.max(this.position, page.first - 1);
    const reader = new ByteReader(page.messages);
    skipMessages(reader, this.position + 1 - page.first);
    this.#page = page.messages;
    this.#offset = reader.offset;
    return true;
  }
}
