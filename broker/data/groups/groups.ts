import { isShared } from '../../../topics/filters.ts';
import type { Outcome, Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { shareOf } from '../../criteria.ts';
import { type Message, NO_PICKS } from '../../message.ts';
import type { Bridges } from '../bridges/bridges.ts';
import type { Session } from '../session.ts';
import type { Sessions } from '../sessions.ts';
import type { Subscription } from '../subscription.ts';
import { Group } from './group.ts';
import { LOCAL_PREFIX } from './group-queue.ts';
import { takeOverdue } from './overdue.ts';

/** The shared groups that have members here, or have just had. */
export class Groups {
  readonly #groups = new Map<string, Group>();

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly sessions: Sessions,
    private readonly bridges: Bridges,
  ) {}

  /** A queue may have outlived its members. */
  restore(): void {
    for (const name of this.sessions.groups.keys()) {
      this.#group(name.startsWith(LOCAL_PREFIX) ? name.slice(LOCAL_PREFIX.length) : name);
    }
    for (const { share, message } of takeOverdue(this.context)) this.#group(share).take(message);
  }

  setMember(session: Session, share: string, subscription: Subscription | undefined): void {
    this.#group(share).setMember(session, subscription);
  }

  attendanceChanged(session: Session): void {
    if (this.#groups.size === 0) return;
    for (const [filter, { criteria }] of session.subscriptions) {
      if (isShared(filter)) this.#group(shareOf(filter, criteria)).attendanceChanged(session);
    }
  }

  rightsChanged(): void {
    for (const group of this.#groups.values()) group.rightsChanged();
  }

  /** The longest queue here that a message was picked for, if there is any. */
  backlogBytesFor({ picks }: Message): number | undefined {
    const own = picks.filter(({ broker }) => broker === this.context.self.identity);
    const sizes = own.map(({ share }) => (this.bridges.of(share) ?? this.#groups.get(share))?.backlogBytes ?? 0);
    return own.length > 0 ? Math.max(...sizes) : undefined;
  }

  /** Gives a message to the groups and bridges that this broker was picked for, and takes its picks off it. */
  deliver(message: Message): Outcome {
    const own = message.picks.filter(({ broker }) => broker === this.context.self.identity);
    message.picks = NO_PICKS;
    for (const { share } of own) (this.bridges.of(share) ?? this.#group(share)).take(message);
    if (own.length === 0) return 'unwanted';
    return message.qos > 0 ? 'stored' : 'sent';
  }

  tick(): void {
    for (const [share, group] of this.#groups) if (!group.tick()) this.#groups.delete(share);
  }

  #group(share: string): Group {
    const group = this.#groups.get(share) ?? new Group(this.context, this.routing, this.sessions, share);
    this.#groups.set(share, group);
    return group;
  }
}
