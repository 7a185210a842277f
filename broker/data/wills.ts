import { NO_BYTES } from '../../wire/bytes.ts';
import type { Access } from '../access/access.ts';
import type { Outcome, Routing } from '../boundary.ts';
import type { Context } from '../context.ts';
import type { Watch } from '../heartbeat/timing-wheel.ts';
import { type Entry, REMOVAL_KEPT_MS } from '../ledger/entry.ts';
import { decodeTestament, encodeTestament, type Testament, type Will } from '../ledger/testament.ts';
import { Message } from '../message.ts';
import type { Session } from './session.ts';

/** A broker that is only restarting publishes its clients' wills itself. */
const LOST_S = 10;
/** A copy that is not renewed lapses, so a member that was off for long holds none that has been withdrawn. */
const COPY_MS = 24 * 3600_000;
const RETRY_MS = 1000;
const CANVASS_MS = 3000;
const PER_TICK = 1000;

interface WillsListener {
  /** `ended` is the client's session, if the will is due because that has just left the others. */
  publish(message: Message, clientId: string, lane: string, ended: Session | undefined): Outcome;
  /** A will of this client went out at this network time, though the client may be connected here. */
  mourned(clientId: string, stamp: number): void;
}

/** The wills of the cluster's clients. A broker publishes its own, and the representative those of a lost member. */
export class Wills {
  /** For each broker, its clients with a will, and how long it may be away before that is due. */
  readonly #byBroker = new Map<string, Map<string, number>>();
  readonly #timers = new Map<string, Watch>();
  #renewals: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly access: Access,
    private readonly listener: WillsListener,
  ) {
    const { ledger, self } = context;
    for (const { key } of ledger.all('will')) this.#index(key);
    ledger.watch('will', ({ key }) => this.#index(key));
    ledger.watch('mourned', ({ key, stamp }) => {
      this.#index(key);
      listener.mourned(key, stamp);
    });
    const startedAt = context.calendar.stamp();
    const settle = (): void => {
      // Those clients are still connected, to the original.
      if (routing.twin) return;
      for (const clientId of this.#byBroker.get(self.identity)?.keys() ?? []) {
        const left = this.#own(clientId);
        if (left && left.since < startedAt) this.#publishAfter(clientId, dueAfterS(left) * 1000);
      }
    };
    routing.whenReady(() => routing.members.canvass(undefined, CANVASS_MS, settle));
  }

  /**
   * A client has connected. The will of its last connection, at whichever broker, goes out now from this one, and so
   * before all that the new connection publishes [MQTT-3.1.3-9]. True if the client should wait for the disk.
   */
  connected(session: Session, resumed: boolean, will: Will | undefined): boolean {
    const { clientId, user, stamp: since, expiryS } = session;
    const lane = session.lane?.name ?? '';
    const { ledger, self, warnings } = this.context;
    const involved = will !== undefined || ledger.get('will', clientId) !== undefined;
    const previous = involved ? this.#live(clientId) : undefined;
    if (previous && !(resumed && previous.delayS > 0) && !this.#send(clientId, previous)) {
      warnings.warn('will', `there is no room for the will of client ${JSON.stringify(clientId)}, which is back`);
    }
    if (will) this.#write(clientId, encodeTestament({ ...will, broker: self.identity, user, lane, since, expiryS }));
    else if (previous) this.#write(clientId, NO_BYTES);
    return involved;
  }

  /** The connection has ended without the client's leave. */
  lost(clientId: string): void {
    const will = this.#own(clientId);
    if (will && !this.#timers.has(clientId)) this.#publishAfter(clientId, will.delayS * 1000);
  }

  sessionEnded(session: Session): void {
    if (this.#own(session.clientId)) this.#publish(session.clientId, session);
  }

  /** Runs `leave`, which ends the client's connection here. Its will is left to the broker where it now connects. */
  handOver(clientId: string, leave: () => void): void {
    const will = this.#own(clientId);
    this.#byBroker.get(this.context.self.identity)?.delete(clientId);
    leave();
    if (!will) return;
    this.#index(clientId);
    this.#publishAfter(clientId, LOST_S * 1000);
  }

  withdraw(clientId: string): void {
    if (this.#own(clientId)) this.#amend(clientId, NO_BYTES);
  }

  tick(): void {
    const { ledger, self, wheel } = this.context;
    const { members } = this.routing;
    if (wheel.strikes(COPY_MS / 2)) this.#renewals = [...(this.#byBroker.get(self.identity)?.keys() ?? [])];
    for (const clientId of this.#renewals.splice(-PER_TICK)) {
      if (this.#own(clientId)) this.#amend(clientId, (ledger.get('will', clientId) as Entry).value);
    }
    if (!members.representing || !this.routing.ready) return;
    let left = PER_TICK;
    for (const [broker, clients] of this.#byBroker) {
      const awayS = broker === self.identity || clients.size === 0 ? 0 : (members.awayS(broker) ?? 0);
      if (awayS <= LOST_S || !members.isLost(broker)) continue;
      for (const [clientId, afterS] of clients)
        if (awayS > afterS && left-- > 0) this.#mourn(clientId, this.#live(clientId));
    }
  }

  /** A copy has not been renewed. */
  lapsed({ key, value }: Entry): void {
    if (this.#own(key)) this.#amend(key, value);
    else {
      this.context.ledger.drop('will', key);
      this.#index(key);
    }
  }

  #live(clientId: string): Testament | undefined {
    const { ledger } = this.context;
    const value = ledger.get('will', clientId)?.value;
    const will = value?.length ? decodeTestament(value) : undefined;
    return will && ledger.get('mourned', clientId)?.value.toString() !== String(will.since) ? will : undefined;
  }

  #own(clientId: string): Testament | undefined {
    return this.#byBroker.get(this.context.self.identity)?.has(clientId) ? this.#live(clientId) : undefined;
  }

  #index(clientId: string): void {
    const will = this.#live(clientId);
    for (const clients of this.#byBroker.values()) clients.delete(clientId);
    if (!will) return;
    this.#byBroker.set(will.broker, (this.#byBroker.get(will.broker) ?? new Map()).set(clientId, dueAfterS(will)));
  }

  #publishAfter(clientId: string, delayMs: number): void {
    this.#timers.get(clientId)?.cancel();
    const publish = (): void => this.#publish(clientId);
    if (delayMs === 0) publish();
    else this.#timers.set(clientId, this.context.wheel.watch(delayMs, publish));
  }

  #publish(clientId: string, ended?: Session): void {
    this.#stopTimer(clientId);
    const will = this.#own(clientId);
    if (!will) return;
    if (this.#mourn(clientId, will, ended)) this.#amend(clientId, NO_BYTES);
    else this.#publishAfter(clientId, RETRY_MS);
  }

  /** The client may meanwhile be connected to a broker that this one cannot hear, which must learn of this. */
  #mourn(clientId: string, will: Testament | undefined, ended?: Session): boolean {
    const { calendar, ledger } = this.context;
    if (will && !this.#send(clientId, will, ended)) return false;
    const expiresAtMs = calendar.nowMs + REMOVAL_KEPT_MS;
    if (will) ledger.put({ kind: 'mourned', key: clientId, value: Buffer.from(String(will.since)), expiresAtMs });
    this.#index(clientId);
    return true;
  }

  /** False if it has to be tried again. */
  #send(clientId: string, will: Testament, ended?: Session): boolean {
    const { calendar, counters, topics } = this.context;
    const message = new Message().read(will.message, 0, topics);
    if (!this.access.permit(will.user, clientId).mayPublish(message.topic)) {
      counters.denied++;
      return true;
    }
    message.will = true;
    if (will.lifeMs > 0) message.expiresAtMs = calendar.nowMs + will.lifeMs;
    const outcome = this.listener.publish(message, clientId, will.lane, ended);
    return outcome !== 'refused' && outcome !== 'deferred';
  }

  #write(clientId: string, value: Buffer): void {
    this.#stopTimer(clientId);
    this.#put(clientId, value, undefined);
  }

  /** Only just later than the entry, so as not to outrank a will that was given elsewhere behind a cut. */
  #amend(clientId: string, value: Buffer): void {
    if (value.length === 0) this.#stopTimer(clientId);
    this.#put(clientId, value, (this.context.ledger.get('will', clientId) as Entry).stamp + 1);
  }

  #put(key: string, value: Buffer, stamp: number | undefined): void {
    const { calendar, ledger } = this.context;
    ledger.put({ kind: 'will', key, value, stamp, expiresAtMs: calendar.nowMs + COPY_MS });
    this.#index(key);
  }

  #stopTimer(clientId: string): void {
    this.#timers.get(clientId)?.cancel();
    this.#timers.delete(clientId);
  }
}

function dueAfterS({ delayS, expiryS }: Testament): number {
  return Math.min(delayS, expiryS);
}
