import type { Writable } from 'node:stream';
import { isFilter, isShared, isTooDeep } from '../../topics/filters.ts';
import { SetupError } from '../../wire/errors.ts';
import { Refusal } from '../../wire/http/api.ts';
import type { Sighting } from '../../wire/http/views.ts';
import { quote } from '../../wire/quote.ts';
import { EVERYTHING } from '../access/client-permit.ts';
import type { Caller } from '../access/http-guard.ts';
import type { Broker } from '../broker.ts';
import type { Outlet } from '../data/outlet.ts';
import { mayReceive, maySubscribe } from '../data/rights.ts';
import type { Session } from '../data/session.ts';
import { isSystem } from '../data/system-topics.ts';
import type { Message } from '../message.ts';

const SHOWN_BYTES = 1024;
const SIGHTINGS_PER_S = 50;
const BEAT_MS = 15_000;
const SUBSCRIPTION = {
  qos: 0,
  noLocal: false,
  keepsRetain: false,
  replays: true,
  identifier: 0,
  criteria: undefined,
} as const;

/** The live view of a filter: a client at QoS 0 that is shown a sample, and so never holds anything up. */
export class Watch implements Outlet {
  readonly window = 1;
  readonly congested = false;
  readonly #session: Session;
  /** The latest message waits for its turn, so that a burst ends with its last, and with a count of the rest. */
  #waiting: Omit<Sighting, 'text'> | undefined;
  readonly #payload = Buffer.alloc(SHOWN_BYTES);
  /** In this second. */
  #shown = 0;

  /** Throws if it cannot be watched. */
  static check(filter: string, { permit }: Caller): void {
    if (!isFilter(filter) || isTooDeep(filter) || isShared(filter) || !maySubscribe(EVERYTHING, filter)) {
      throw new SetupError(`${quote(filter)} cannot be watched: give a topic, or a filter such as plant/#`);
    }
    if (!maySubscribe(permit, filter)) throw new Refusal(403, `the rules do not let this user read ${quote(filter)}`);
  }

  constructor(
    private readonly broker: Broker,
    filter: string,
    { user, permit }: Caller,
    private readonly events: Writable,
    /** The right to watch may be taken away meanwhile. */
    isAllowed: () => boolean,
  ) {
    const { context, data } = broker;
    const opening = { cleanStart: true, expiryS: 0, user, purpose: undefined, stamp: context.calendar.stamp() };
    this.#session = data.sessions.open({ clientId: `dashboard-${context.newId()}`, ...opening }).session;
    // The operator is no user, and would get the rules for anonymous clients.
    this.#session.permit = permit;
    this.#session.attach(this);
    const review = (): void => void (isAllowed() || this.close());
    data.access.watchers.add(review);
    const timers = [
      context.clock.every(1000, () => {
        this.#shown = 0;
        this.#show();
      }),
      // A comment, by which a peer that has vanished is noticed, and which keeps a proxy from ending the stream.
      context.clock.every(BEAT_MS, () => this.#writable && events.write(':\n\n')),
    ];
    events.once('close', () => {
      for (const timer of timers) timer.cancel();
      data.access.watchers.delete(review);
      this.close();
    });
    if (!data.table.subscribe(this.#session, filter, SUBSCRIPTION)) this.close();
    else if (isSystem(filter)) data.system.replay(this.#session, filter, SUBSCRIPTION);
    else data.routing.whenKnown(data.replays.prepare(this.#session, filter));
  }

  send({ topic, retain, buffer, payloadStart, end }: Message): boolean {
    if (!mayReceive(this.#session.permit, topic)) return false;
    const atMs = this.broker.context.clock.wallMs();
    const skipped = this.#waiting ? this.#waiting.skipped + 1 : 0;
    this.#waiting = { atMs, topic, retained: retain, bytes: end - payloadStart, skipped };
    buffer.copy(this.#payload, 0, payloadStart, end);
    this.#show();
    return true;
  }

  close(): void {
    const session = this.#session;
    // A sample is owed nothing, so what is queued does not make this a lost session.
    session.backlog?.discard();
    session.backlog = undefined;
    if (this.broker.mqtt.open) this.broker.data.sessions.leave(session);
    else session.detach();
    this.events.end();
  }

  get #writable(): boolean {
    return !this.events.writableEnded && !this.events.writableNeedDrain;
  }

  #show(): void {
    if (!this.#waiting || this.#shown >= SIGHTINGS_PER_S || !this.#writable) return;
    const sighting: Sighting = { ...this.#waiting, text: this.#payload.toString('utf8', 0, this.#waiting.bytes) };
    this.events.write(`data: ${JSON.stringify(sighting)}\n\n`);
    this.#waiting = undefined;
    this.#shown++;
  }
}
