import { hasWildcard } from '../../../topics/filters.ts';
import { PRESENCE_ROOT, type Presence, presenceTopicOf, topicOf } from '../../../topics/services.ts';
import { oncePerTurn } from '../../../wire/clock.ts';
import type { ServiceRouting } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { Message } from '../../message.ts';
import type { ClientsTable } from '../clients-table.ts';
import type { Session } from '../session.ts';
import type { Target } from '../target.ts';
import { JSON_HEADERS } from './notices.ts';

/** After long lists the next wait, so that a crowd logging in does not cost one for each login. */
const PAUSE_BYTES_PER_MS = 5000;
const LONGEST_PAUSE_MS = 500;
/** How many more services than there are a subscriber may be owed word of. Only names that come and go get it there. */
const MAX_BYGONE = 100_000;

/** The instances of a service, by cluster and client id. */
export function presenceOf(directory: ServiceRouting, name: string): Presence[] {
  return directory
    .instances(name)
    .map(({ service, cluster, instance, broker, since }) => {
      const address = topicOf({ service, cluster, instance });
      return { service, cluster, instance, address, broker: directory.host(cluster, broker)?.name ?? '', since };
    })
    .sort((a, b) => (a.address < b.address ? -1 : 1));
}

/** `$presence/…`. A list is worked out only for a subscriber, and one that is slow to read gets only the latest. */
export class PresenceTopics {
  readonly #changed = new Set<string>();
  /** By service, the list that its subscribers have, or are owed. */
  readonly #lists = new Map<string, Buffer>();
  /** For each subscriber, by service. */
  readonly #owed = new Map<Session, Map<string, Target>>();
  readonly #flushSoon: () => void;
  #pausedUntilMs = 0;

  constructor(
    private readonly context: Context,
    private readonly directory: ServiceRouting,
    private readonly table: ClientsTable,
    private readonly deliver: (message: Message, target: Target) => void,
  ) {
    this.#flushSoon = oncePerTurn(context.clock, () => this.#flush());
    directory.watchers.add((service) => {
      this.#changed.add(service);
      this.#flushSoon();
    });
  }

  /** For a new subscription, or one whose session is back. */
  replay(session: Session, filter: string): void {
    const [, name = '+'] = filter.split('/');
    const names = hasWildcard(name) ? this.directory.names.sort() : [name];
    for (const service of names) {
      const [target] = this.table.match(
        presenceTopicOf(service),
        (whose, which) => whose === session && which === filter,
      );
      if (target) this.#owe(target, service);
    }
    this.#flushSoon();
  }

  tick(): void {
    this.#flush();
  }

  #flush(): void {
    const { clock } = this.context;
    if (this.#changed.size + this.#owed.size === 0 || clock.nowMs() < this.#pausedUntilMs) return;
    const watched = this.table.wants(`${PRESENCE_ROOT}/#`, () => true);
    let bytes = 0;
    for (const service of watched ? this.#changed : []) bytes += this.#update(service);
    if (!watched) this.#lists.clear();
    this.#changed.clear();
    const messages = new Map<string, Message>();
    for (const [session, owed] of this.#owed) this.#pay(session, owed, messages);
    if (bytes >= PAUSE_BYTES_PER_MS)
      this.#pausedUntilMs = clock.nowMs() + Math.min(LONGEST_PAUSE_MS, bytes / PAUSE_BYTES_PER_MS);
  }

  /** Gives the size of the list. */
  #update(service: string): number {
    const before = this.#lists.get(service);
    const targets = this.table.targets(presenceTopicOf(service));
    this.#lists.delete(service);
    if (targets.length === 0) return 0;
    const list = this.#list(service);
    if (!before?.equals(list)) for (const target of targets) this.#owe(target, service);
    return list.length;
  }

  #list(service: string): Buffer {
    const known = this.#lists.get(service);
    if (known) return known;
    const instances = presenceOf(this.directory, service);
    const list = Buffer.from(JSON.stringify(instances));
    // So that no more is kept than the directory has.
    if (instances.length > 0) this.#lists.set(service, list);
    return list;
  }

  #owe(target: Target, service: string): void {
    const { session } = target;
    this.#owed.set(session, (this.#owed.get(session) ?? new Map<string, Target>()).set(service, target));
  }

  #pay(session: Session, owed: Map<string, Target>, messages: Map<string, Message>): void {
    for (const [service, target] of owed) {
      if (session.outlet?.congested !== false) break;
      owed.delete(service);
      const message = messages.get(service) ?? Message.of(presenceTopicOf(service), this.#list(service), JSON_HEADERS);
      messages.set(service, message);
      this.deliver(message, target);
    }
    if (owed.size > MAX_BYGONE && owed.size > MAX_BYGONE + this.directory.names.length) session.outlet?.close('lost');
    if (owed.size === 0 || !session.outlet) this.#owed.delete(session);
  }
}
