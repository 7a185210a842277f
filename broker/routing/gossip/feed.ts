import { crc32 } from 'node:zlib';
import type { Context } from '../../context.ts';
import { entryBytes } from '../../ledger/entries.ts';
import { type Scope, type Vector, writesBulk } from '../../ledger/entry.ts';
import { PAGE_BYTES, type Page } from '../../ledger/ledger.ts';
import { packEntries, unpackEntries } from '../../ledger/packed-entries.ts';
import type { GossipMessage, SentPage } from './messages.ts';

/** The LAN channel, or the link to a neighbour. */
export interface Path {
  say(message: GossipMessage): void;
  /** Calls back once the other end has the page. False if it was dropped. */
  carry(page: SentPage, arrived: () => void): boolean;
}

/** Keeps the ledger equal with whoever is at the other end of one path. */
export class Feed {
  /** What has been sent there, or is known to be there. Undefined until it has said. */
  #sent: Vector | undefined;
  /** With their sizes. A page's worth may be under way of bulk, and as much of the rest. */
  readonly #underWay = new Map<Page, number>();
  #askedAtTick = -1;

  constructor(
    private readonly context: Context,
    private readonly scopes: readonly Scope[],
    private readonly path: Path,
    private readonly progressed: () => void,
  ) {}

  /** Whether the other end has an author's entries up to a number. */
  has(author: string, number: number): boolean {
    const awaited = [...this.#underWay.keys()].some((page) => page.author === author && page.after < number);
    return (this.#sent?.[author] ?? 0) >= number && !awaited;
  }

  tellVector(reply: boolean): void {
    const { calendar, ledger } = this.context;
    this.path.say({ type: 'have', now: calendar.stamp(), vector: ledger.vector(this.scopes), reply });
  }

  pulse(): void {
    this.path.say({ type: 'pulse', now: this.context.calendar.stamp(), digest: this.#digest() });
  }

  /** `alone`: the sender is the only one that this feed has to serve. */
  receive(message: GossipMessage, alone: boolean): void {
    if (message.type === 'page') this.#merge(message);
    else this.context.calendar.hear(message.now);
    if (message.type === 'pulse' && (message.digest !== this.#digest() || !this.#sent)) this.tellVector(true);
    if (message.type === 'have') {
      this.#sent = alone || !this.#sent ? message.vector : lowest(this.#sent, message.vector);
      if (message.reply) this.tellVector(false);
    }
    this.pump();
    this.progressed();
  }

  /** Sends what the other end lacks, as far as there is room. */
  pump(): void {
    for (const bulk of [false, true]) {
      let bytes = 0;
      for (const [{ author }, pageBytes] of this.#underWay) if (writesBulk(author) === bulk) bytes += pageBytes;
      while (bytes < PAGE_BYTES) bytes += this.#sendPage(bulk) ?? PAGE_BYTES;
    }
  }

  /** Gives its size, if there was one. */
  #sendPage(bulk: boolean): number | undefined {
    const { calendar, ledger } = this.context;
    const sent = this.#sent;
    const page = sent && ledger.pageAfter(sent, this.scopes, bulk);
    if (!sent || !page) return undefined;
    sent[page.author] = page.through;
    const { entries, ...head } = page;
    const attachment = packEntries(entries, calendar.nowMs);
    const bytes = entries.reduce((sum, entry) => sum + entryBytes(entry), 0);
    const carried = this.path.carry({ ...head, type: 'page', attachment } as SentPage, () => {
      this.#underWay.delete(page);
      this.progressed();
      this.pump();
    });
    if (carried) this.#underWay.set(page, bytes);
    return carried ? bytes : undefined;
  }

  #merge(page: SentPage): void {
    const { calendar, ledger, wheel } = this.context;
    const { author, after, through } = page;
    const entries = unpackEntries(page.attachment, author, calendar.nowMs);
    const merged = ledger.merge({ ...page, entries });
    const sent = this.#sent;
    if (sent && (sent[author] ?? 0) >= after) sent[author] = Math.max(through, sent[author] ?? 0);
    if (merged || this.#askedAtTick === wheel.ticks) return;
    this.#askedAtTick = wheel.ticks;
    this.tellVector(false);
  }

  #digest(): number {
    const numbers = Object.entries(this.context.ledger.vector(this.scopes));
    return numbers.reduce((sum, [author, number]) => (sum + crc32(author, number >>> 0)) >>> 0, 0);
  }
}

function lowest(a: Vector, b: Vector): Vector {
  return Object.fromEntries(Object.entries(a).map(([author, number]) => [author, Math.min(number, b[author] ?? 0)]));
}
