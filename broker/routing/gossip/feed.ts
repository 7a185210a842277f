import { crc32 } from 'node:zlib';
import type { Context } from '../../context.ts';
import { packEntry, type Scope, unpackEntry, type Vector } from '../../ledger/entry.ts';
import type { GossipMessage, SentPage } from './messages.ts';

export interface Path {
  say(message: GossipMessage): void;
  /** Calls back once the other end has the page. False if it was dropped. */
  carry(page: SentPage, arrived: () => void): boolean;
}

/** Keeps the ledger equal with whoever is at the other end of one path. One page is under way at a time. */
export class Feed {
  /** What has been sent there, or is known to be there. Undefined until it has said. */
  #sent: Vector | undefined;
  #busy = false;
  #askedAtTick = -1;

  constructor(
    private readonly context: Context,
    private readonly scopes: readonly Scope[],
    private readonly path: Path,
    private readonly progressed: () => void,
  ) {}

  /** Whether the other end has an author's entries up to a number. */
  has(author: string, number: number): boolean {
    return (this.#sent?.[author] ?? 0) >= number && !this.#busy;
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

  pump(): void {
    const { calendar, ledger } = this.context;
    const sent = this.#sent;
    const page = sent && !this.#busy ? ledger.pageAfter(sent, this.scopes) : undefined;
    if (!sent || !page) return;
    sent[page.author] = page.through;
    const entries = page.entries.map((entry) => packEntry(entry, calendar.nowMs));
    this.#busy = this.path.carry({ ...page, type: 'page', entries } as SentPage, () => {
      this.#busy = false;
      this.progressed();
      this.pump();
    });
  }

  #merge(page: SentPage): void {
    const { calendar, ledger, wheel } = this.context;
    const { author, after, through } = page;
    const entries = page.entries.map((entry) => unpackEntry(entry, author, calendar.nowMs));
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
