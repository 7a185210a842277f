import type { Context } from '../../context.ts';
import { writesBulk } from '../../ledger/entry.ts';
import type { Member } from '../cluster/messages.ts';
import type { GossipMessage } from '../gossip/messages.ts';

/** For so long a new member may still be publishing by tables that lack the other clusters. */
const NEW_MS = 1000;

/**
 * Notices, on the representative, when a new member brings retained messages. Those may never have gone out live, so
 * every subscriber in the network pulls again. A member that brings none costs nobody a pull.
 */
export class Arrivals {
  /** Rises with each member that brings any. */
  era = 0;
  #members = new Map<string, { id: number; newUntilMs: number; counted: boolean; told: boolean }>();

  constructor(
    private readonly context: Context,
    private readonly changed: () => void,
  ) {}

  follow(members: readonly Member[]): void {
    const newUntilMs = this.context.wheel.nowMs + NEW_MS;
    const entries = members.map(({ incarnation, id }) => {
      const known = this.#members.get(incarnation);
      return [incarnation, known?.id === id ? known : { id, newUntilMs, counted: false, told: false }] as const;
    });
    this.#members = new Map(entries);
  }

  /** Before the ledger takes it. */
  heard(sender: string, message: GossipMessage): void {
    const { ledger, wheel } = this.context;
    const member = this.#members.get(sender);
    if (!member || member.counted || message.type === 'pulse') return;
    if (member.told && wheel.nowMs > member.newUntilMs) return;
    member.told ||= message.type === 'have';
    const offered = message.type === 'have' ? message.vector : { [message.author]: message.through };
    // What it has published itself counts in any case: after a short cut the entries may have come before it.
    member.counted = Object.entries(offered).some(
      ([author, number]) => writesBulk(author) && (author.endsWith(sender) || number > ledger.numberOf(author)),
    );
    if (!member.counted) return;
    this.era++;
    this.changed();
  }
}
