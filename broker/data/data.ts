import type { Delivery, Outcome, Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { Message, type Qos } from '../message.ts';
import { ClientsTable, type Target } from './clients-table.ts';
import type { Session } from './session.ts';
import { Sessions } from './sessions.ts';
import { SharedPages } from './shared-pages.ts';

/** The module that faces clients. Doors publish through it, and it fills the sessions of this broker. */
export class Data implements Delivery {
  readonly table: ClientsTable;
  readonly sessions: Sessions;
  readonly #sharedPages: SharedPages;
  readonly #message = new Message();

  constructor(
    private readonly context: Context,
    readonly routing: Routing,
  ) {
    this.table = new ClientsTable(context.store, routing);
    this.sessions = new Sessions(context, this.table);
    this.#sharedPages = new SharedPages(context.store);
  }

  /** A refused message reaches nobody, so that the client can safely send it again. */
  publish(message: Message, publisher: Session | undefined): Outcome {
    const targets = this.table.targets(message.topic);
    const remote = message.qos > 0 && !this.#hasRoom(message, targets) ? 'refused' : this.routing.publish(message);
    if (remote === 'refused') this.context.counters.refused++;
    if (remote === 'refused' || remote === 'deferred') return remote;
    this.context.counters.published++;
    const local = this.#distribute(message, targets, publisher, false);
    return local === 'stored' || remote === 'unwanted' ? local : remote;
  }

  deliver(messages: Buffer, mayWait: boolean): number {
    const { store, topics } = this.context;
    let taken = 0;
    for (let offset = 0; offset < messages.length; offset = this.#message.end, taken++) {
      const message = this.#message.read(messages, offset, topics);
      const targets = this.table.targets(message.topic);
      if (mayWait && store.congested) break;
      if (mayWait && store.spareBytes < message.bytes && targets.some(needsDisk)) {
        this.sessions.makeRoom();
        break;
      }
      // Gated, because after a crash all that follows the synced cursor comes again.
      this.#distribute(message, targets, undefined, true);
    }
    return taken;
  }

  holdRanOut(holdS: number, filters: string[] | undefined): void {
    this.sessions.holdRanOut(holdS, filters && new Set(filters));
  }

  /** A session may take as much of the disk as is still spare, so one alone leaves room for the rest. */
  #hasRoom({ bytes }: Message, targets: readonly Target[]): boolean {
    const { store, warnings } = this.context;
    const { spareBytes } = store;
    for (const target of targets) {
      if (target.session.backlogBytes + bytes <= spareBytes || !needsDisk(target)) continue;
      const client = JSON.stringify(target.session.clientId);
      const cause = `the disk of ${store.file} has no more room for its queue`;
      warnings.warn(`room ${client}`, `refusing messages for client ${client}: ${cause}; free some space`);
      return false;
    }
    return true;
  }

  #distribute(message: Message, targets: readonly Target[], publisher: Session | undefined, gated: boolean): Outcome {
    const { maxQueueBytes } = this.context.limits;
    const shared = message.qos > 0 ? this.#sharedPages.of(message, targets.length) : undefined;
    let outcome: Outcome = 'unwanted';
    for (const { session, qos, ownQos } of targets) {
      const granted = Math.min(message.qos, session === publisher ? ownQos : qos) as Qos | -1;
      if (granted === -1 || session.ended) continue;
      session.deliver(message, granted, gated, shared?.(granted));
      if (outcome !== 'stored') outcome = granted > 0 && session.durable ? 'stored' : 'sent';
      if (granted > 0 && session.backlogBytes > maxQueueBytes) {
        this.sessions.lose(session, `its queue grew past ${maxQueueBytes} bytes`);
      }
    }
    return outcome;
  }
}

function needsDisk({ session, qos }: Target): boolean {
  return qos > 0 && !session.ended && session.queuesOnDisk;
}
