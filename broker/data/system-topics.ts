import { isUnder, matches } from '../../topics/filters.ts';
import { VERSION } from '../../wire/version.ts';
import type { Context } from '../context.ts';
import { Message } from '../message.ts';
import type { ClientsTable } from './clients-table.ts';
import type { Session } from './session.ts';
import type { Sessions } from './sessions.ts';
import { grantOf, type Subscription } from './subscription.ts';

const UPDATE_MS = 10_000;

/** These topics describe one broker, so they are neither published by clients nor routed. */
export function isSystem(topic: string): boolean {
  return isUnder('$SYS', topic);
}

/** Where a Mosquitto that bridges in says whether it is connected. */
export function stateTopicOf(clientId: string): string {
  return `$SYS/broker/connection/${clientId}/state`;
}

/** `$SYS/broker/…`, under the names that Mosquitto gave them. A value is worked out only for a subscriber. */
export class SystemTopics {
  readonly #readings = new Map<string, () => string | number>();
  readonly #published = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly table: ClientsTable,
    { clients }: Sessions,
    private readonly publish: (message: Message) => void,
  ) {
    const { clock, counters, self, store } = context;
    const startedAtMs = clock.nowMs();
    const connected = (): number => [...clients.values()].filter(({ leftAtS }) => leftAtS === null).length;
    const retained = `SELECT count(*) AS count FROM ledger AS value WHERE kind = 'retained' AND key NOT GLOB '$SYS/*' AND NOT EXISTS
                      (SELECT 1 FROM ledger WHERE kind = 'erased' AND key = value.key AND stamp >= value.stamp)`;
    const readings = Object.entries({
      version: () => `skerry version ${VERSION}`,
      name: () => self.name,
      cluster: () => self.cluster,
      uptime: () => `${Math.floor((clock.nowMs() - startedAtMs) / 1000)} seconds`,
      'clients/connected': connected,
      'clients/disconnected': () => clients.size - connected(),
      'clients/total': () => clients.size,
      'messages/received': () => counters.published + counters.refused,
      'messages/sent': () => counters.delivered,
      'messages/stored': () => [...clients.values()].reduce((sum, { backlog }) => sum + (backlog?.owed ?? 0), 0),
      'publish/messages/received': () => counters.published + counters.refused,
      'publish/messages/sent': () => counters.delivered,
      'publish/messages/dropped': () => counters.dropped,
      'bytes/received': () => counters.bytesReceived,
      'bytes/sent': () => counters.bytesSent,
      'subscriptions/count': () => table.size,
      'retained messages/count': () => store.row<{ count: number }>(retained)?.count ?? 0,
    });
    for (const [name, read] of readings) this.#readings.set(`$SYS/broker/${name}`, read);
  }

  setState(topic: string, connected: boolean): void {
    const value = connected ? '1' : '0';
    this.#readings.set(topic, () => value);
    this.#update(topic, value);
  }

  /** A bridge's state lasts as long as its session. */
  forgetState(clientId: string): void {
    const topic = stateTopicOf(clientId);
    if (this.#readings.delete(topic)) this.#published.delete(topic);
  }

  /** The values as they are now, as the retained messages of a new subscription. */
  replay(session: Session, filter: string, subscription: Subscription): void {
    for (const [topic, read] of this.#readings) {
      if (!matches(filter, topic)) continue;
      const value = String(read());
      if (!this.#published.has(topic)) this.#published.set(topic, value);
      const message = Message.of(topic, Buffer.from(value));
      if (subscription.criteria?.admits(message) !== false) session.replay(message, grantOf([subscription]));
    }
  }

  tick(): void {
    if (!this.context.wheel.strikes(UPDATE_MS)) return;
    for (const [topic, read] of this.#readings) {
      const value = this.table.targets(topic).length > 0 ? String(read()) : undefined;
      if (value === undefined) this.#published.delete(topic);
      else this.#update(topic, value);
    }
  }

  #update(topic: string, value: string): void {
    if (value === this.#published.get(topic)) return;
    this.#published.set(topic, value);
    this.publish(Object.assign(Message.of(topic, Buffer.from(value)), { retain: true }));
  }
}
