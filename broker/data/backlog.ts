import type { Context } from '../context.ts';
import type { Message, Qos } from '../message.ts';
import { Outbound, PACKET_IDS, type Progress } from './outbound.ts';
import type { Outlet } from './outlet.ts';
import type { SharedPage } from './shared-pages.ts';

export interface SavedBacklog {
  ordinary: Progress;
  express?: Progress;
}

/**
 * All that a session is owed. Expedited messages have a queue of their own, which is served first. The two queues share
 * the client's window, and each has half of the packet ids.
 */
export class Backlog {
  readonly ordinary: Outbound;
  #express: Outbound | undefined;
  #outlet: Outlet | undefined;

  constructor(
    private readonly context: Context,
    private readonly session: number,
    private readonly durable: boolean,
    private readonly progressed: () => void,
  ) {
    this.ordinary = this.#open(session, 1);
  }

  get bytes(): number {
    return this.ordinary.backlogBytes + (this.#express?.backlogBytes ?? 0);
  }

  get owed(): number {
    return this.ordinary.owed + (this.#express?.owed ?? 0);
  }

  /** What is owed, and is not under way. */
  get unsent(): number {
    return this.owed - this.ordinary.inFlight - (this.#express?.inFlight ?? 0);
  }

  get heldUp(): boolean {
    return this.ordinary.heldUp || this.#express?.heldUp === true;
  }

  get saved(): SavedBacklog {
    return { ordinary: this.ordinary.progress, express: this.#express?.progress };
  }

  restore({ ordinary, express }: SavedBacklog, wasConnected: boolean): void {
    this.ordinary.restore(ordinary, wasConnected);
    if (express) this.#openExpress().restore(express, wasConnected);
  }

  add(message: Message, qos: Qos, gated: boolean, shared: SharedPage | undefined): void {
    this.queueFor(message).add(message, qos, gated, shared);
  }

  queueFor({ expedited }: Message): Outbound {
    return expedited ? this.#openExpress() : this.ordinary;
  }

  /** The queue that an acknowledgement is for. */
  of(packetId: number): Outbound | undefined {
    return packetId <= PACKET_IDS ? this.ordinary : packetId <= 2 * PACKET_IDS ? this.#express : undefined;
  }

  /** The connection is ending. `given` says how often the application had each message that is in flight. */
  countAttempts(given: (packetId: number) => number): void {
    this.ordinary.countAttempts(given);
    this.#express?.countAttempts(given);
  }

  attach(outlet: Outlet): void {
    this.#outlet = outlet;
    this.#express?.attach(outlet);
    this.ordinary.attach(outlet);
    this.pump();
  }

  detach(): void {
    this.#outlet = undefined;
    this.ordinary.detach();
    this.#express?.detach();
  }

  discard(): void {
    this.#outlet = undefined;
    this.ordinary.discard();
    this.#express?.discard();
  }

  pump(): void {
    this.#express?.pump(this.ordinary.inFlight);
    const kept = this.#outlet?.answerPrefix === undefined ? 0 : Math.floor(this.#outlet.window / 2);
    this.ordinary.pump(Math.max(this.#express?.inFlight ?? 0, kept));
  }

  #open(queue: number, firstPacketId: number): Outbound {
    const listener = { progressed: this.progressed, readable: () => this.pump() };
    return new Outbound(this.context, queue, firstPacketId, this.durable, listener);
  }

  #openExpress(): Outbound {
    if (this.#express) return this.#express;
    this.#express = this.#open(-this.session, PACKET_IDS + 1);
    if (this.#outlet) this.#express.attach(this.#outlet);
    this.progressed();
    return this.#express;
  }
}
