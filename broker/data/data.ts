import type { Delivery, Outcome, Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import { Message, type Qos } from '../message.ts';
import { ClientsTable } from './clients-table.ts';
import { MEMORY_BYTES } from './queue.ts';
import type { Session } from './session.ts';
import { Sessions } from './sessions.ts';

const SAME_LAPSE_MS = 10 * 60_000;

/** The module that faces clients. Doors publish through it, and it fills the sessions of this broker. */
export class Data implements Delivery {
  readonly table: ClientsTable;
  readonly sessions: Sessions;
  readonly #message = new Message();
  #lapsedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly context: Context,
    readonly routing: Routing,
  ) {
    this.table = new ClientsTable(context.store, routing);
    this.sessions = new Sessions(context, this.table);
  }

  /** A refused message reaches nobody, so that the client can safely send it again. */
  publish(message: Message, publisher: Session | undefined): Outcome {
    const remote = this.#lacksDisk(message) ? 'refused' : this.routing.publish(message);
    if (remote === 'refused') this.context.counters.refused++;
    if (remote === 'refused' || remote === 'deferred') return remote;
    this.context.counters.published++;
    const local = this.#distribute(message, publisher, false);
    return local === 'stored' || remote === 'unwanted' ? local : remote;
  }

  deliver(messages: Buffer): void {
    for (let offset = 0; offset < messages.length; offset = this.#message.end) {
      // Gated, because after a crash all that follows the synced cursor comes again.
      this.#distribute(this.#message.read(messages, offset, this.context.topics), undefined, true);
    }
  }

  holdRanOut(holdS: number, filters: string[] | undefined): void {
    const affected = filters && new Set(filters);
    const nowMs = this.context.clock.nowMs();
    const repeated = nowMs - this.#lapsedAtMs < SAME_LAPSE_MS;
    if (!repeated) this.#lapsedAtMs = nowMs;
    for (const session of this.sessions.all) {
      const owed = [...session.subscriptions].some(([filter, { qos }]) => qos > 0 && (affected?.has(filter) ?? true));
      // Each origin tells this in its own time, and must not end the sessions that replaced those of the first.
      if (!owed || session.holdS > holdS || (repeated && session.begunAtMs >= this.#lapsedAtMs)) continue;
      this.sessions.lose(
        session,
        'another broker was cut off from this one for so long that it gave up messages for it',
      );
    }
  }

  #lacksDisk({ qos, topic }: Message): boolean {
    if (qos === 0 || !this.context.store.exhausted) return false;
    const needsDisk = ({ durable, outbound }: Session): boolean =>
      durable || (outbound?.backlogBytes ?? 0) > MEMORY_BYTES;
    return this.table.targets(topic).some((target) => target.qos > 0 && needsDisk(target.session));
  }

  #distribute(message: Message, publisher: Session | undefined, gated: boolean): Outcome {
    let outcome: Outcome = 'unwanted';
    for (const { session, qos, ownQos } of this.table.targets(message.topic)) {
      const granted = Math.min(message.qos, session === publisher ? ownQos : qos);
      if (granted < 0 || session.ended) continue;
      session.deliver(message, granted as Qos, gated);
      if (outcome !== 'stored') outcome = granted > 0 && session.durable ? 'stored' : 'sent';
      if (granted > 0 && (session.outbound?.backlogBytes ?? 0) > this.context.limits.maxQueueBytes) {
        this.sessions.lose(session, `its queue grew past ${this.context.limits.maxQueueBytes} bytes`);
      }
    }
    return outcome;
  }
}
