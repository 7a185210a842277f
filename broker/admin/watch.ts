import type { Writable } from 'node:stream';
import { isFilter, isShared } from '../../topics/filters.ts';
import { SetupError } from '../../wire/errors.ts';
import { quote } from '../../wire/quote.ts';
import type { Caller } from '../access/http-guard.ts';
import type { Broker } from '../broker.ts';
import type { Outlet } from '../data/outlet.ts';
import { isOfServices, maySubscribe } from '../data/rights.ts';
import type { Session } from '../data/session.ts';
import { isSystem } from '../data/system-topics.ts';
import type { Message } from '../message.ts';
import type { Sighting } from './views.ts';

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
  #second = 0;
  #shown = 0;
  #skipped = 0;

  /** Throws if it cannot be watched. */
  static check(filter: string, { permit }: Caller): void {
    if (!isFilter(filter) || isShared(filter) || isOfServices(filter)) {
      throw new SetupError(`${quote(filter)} cannot be watched: give a topic, or a filter such as plant/#`);
    }
    if (!maySubscribe(permit, filter)) throw new SetupError(`the rules do not let this user read ${quote(filter)}`);
  }

  constructor(
    private readonly broker: Broker,
    filter: string,
    { user }: Caller,
    private readonly events: Writable,
    /** The right to watch may be taken away meanwhile. */
    isAllowed: () => boolean,
  ) {
    const { context, data } = broker;
    const opening = { cleanStart: true, expiryS: 0, user, purpose: undefined, stamp: context.calendar.stamp() };
    this.#session = data.sessions.open({ clientId: `dashboard-${context.newId()}`, ...opening }).session;
    this.#session.attach(this);
    const review = (): void => void (isAllowed() || this.close());
    data.access.watchers.add(review);
    // A comment, by which a peer that has vanished is noticed, and which keeps a proxy from ending the stream.
    const beat = context.clock.every(BEAT_MS, () => events.writableEnded || events.write(':\n\n'));
    events.once('close', () => {
      beat.cancel();
      data.access.watchers.delete(review);
      this.close();
    });
    if (!data.table.subscribe(this.#session, filter, SUBSCRIPTION)) this.close();
    else if (isSystem(filter)) data.system.replay(this.#session, filter, SUBSCRIPTION);
    else data.routing.whenKnown(data.replays.prepare(this.#session, filter));
  }

  send({ topic, retain, buffer, payloadStart, end }: Message): boolean {
    const { clock, wheel } = this.broker.context;
    const second = Math.floor(wheel.nowMs / 1000);
    if (second !== this.#second) [this.#second, this.#shown] = [second, 0];
    if (this.#shown >= SIGHTINGS_PER_S || this.events.writableNeedDrain) {
      this.#skipped++;
      return true;
    }
    const text = buffer.toString('utf8', payloadStart, Math.min(end, payloadStart + SHOWN_BYTES));
    const bytes = end - payloadStart;
    const sighting: Sighting = { atMs: clock.wallMs(), topic, retained: retain, bytes, text, skipped: this.#skipped };
    this.events.write(`data: ${JSON.stringify(sighting)}\n\n`);
    this.#shown++;
    this.#skipped = 0;
    return true;
  }

  release(): void {}

  close(): void {
    if (this.broker.mqtt.open) this.broker.data.sessions.leave(this.#session);
    else this.#session.detach();
    this.events.end();
  }
}
