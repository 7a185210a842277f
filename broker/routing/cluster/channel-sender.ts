import { oncePerTurn, type Timer } from '../../../wire/clock.ts';
import { Fifo } from '../../../wire/fifo.ts';
import { type FrameKind, FrameQueue } from '../../../wire/link/frames.ts';
import type { Network } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { channelDatagram, NUMBERED, START } from './channel-datagrams.ts';
import type { Member } from './messages.ts';
import type { Reach } from './reach.ts';

/** In datagrams. The window halves when one is missed, and grows by one for each receipt without a loss. */
const MIN_WINDOW = 8;
const MAX_WINDOW_BYTES = 256 * 2 ** 10;
const HISTORY_BYTES = 32 * 2 ** 20;
const NUDGE_MS = 20;
const MAX_NUDGE_MS = 160;
/** A receipt that names a datagram again within this time has crossed the copy. */
const RESEND_MS = 10;
const LAG_MS = 500;
/** Well past the time in which a silent member is lost. */
const STUCK_MS = 5000;

interface Receiver {
  incarnation: string;
  lan: string;
  /** The representative is the way to all other clusters, and is never left behind. */
  vital: boolean;
  next: number;
  /** It no longer holds the window, and catches up from the history if it can. */
  behind: boolean;
  resentThrough: number;
  resentAtMs: number;
  movedAtMs: number;
}

/** Spreads this broker's frames in numbered datagrams, no faster than the members take them, and resends. */
export class ChannelSender {
  #queue = new FrameQueue();
  readonly #receivers = new Map<string, Receiver>();
  readonly #history = new Fifo<{ datagram: Buffer; sentAtMs: number }>();
  #historyBytes = 0;
  /** `next` is set once the queue has been empty. */
  #waiters: { action(): void; next?: number }[] = [];
  #next = 1;
  #window = 2 * MIN_WINDOW;
  #halvedAt = 0;
  #nudge: Timer | undefined;
  #nudgeMs = NUDGE_MS;
  readonly #flushSoon: () => void;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    private readonly reach: Reach,
  ) {
    this.#flushSoon = oncePerTurn(context.clock, () => this.#flush());
  }

  get controlBytes(): number {
    return this.#queue.controlBytes;
  }

  /** The members that have long taken no datagram. */
  get stuck(): string[] {
    const sinceMs = this.context.wheel.nowMs - STUCK_MS;
    return [...this.#receivers.values()]
      .filter((receiver) => receiver.movedAtMs < sinceMs && this.#lags(receiver, STUCK_MS))
      .map(({ incarnation }) => incarnation);
  }

  get #first(): number {
    return this.#next - this.#history.length;
  }

  serve(members: readonly Member[], representative: Member | undefined): void {
    for (const known of this.#receivers.keys()) {
      if (!members.some(({ incarnation }) => incarnation === known)) this.#receivers.delete(known);
    }
    for (const member of members) {
      const { incarnation, lan } = member;
      const known = this.#receivers.get(incarnation);
      const progress = known ?? { next: this.#next, behind: false, resentThrough: 0, resentAtMs: 0, movedAtMs: 0 };
      this.#receivers.set(incarnation, { ...progress, incarnation, lan, vital: member === representative });
    }
    if (members.length === 0) this.#queue = new FrameQueue();
    this.#flushSoon();
  }

  /** False if the queue is full, and the frame was dropped. */
  send(frame: Buffer, kind: FrameKind, flow: string): boolean {
    if (this.#receivers.size === 0) return true;
    this.#flushSoon();
    return this.#queue.push(frame, kind, flow);
  }

  whenReceived(action: () => void): void {
    this.#waiters.push({ action });
    this.#flushSoon();
  }

  receipt(sender: string, next: number, missing: number[]): void {
    const receiver = this.#receivers.get(sender);
    if (!receiver || next > this.#next) return;
    const start = Math.max(receiver.next, this.#first);
    if (next < start) {
      this.network.unicast(channelDatagram(START, [start]).take(), receiver.lan);
      return;
    }
    if (next > receiver.next) {
      this.#nudgeMs = NUDGE_MS;
      receiver.movedAtMs = this.context.wheel.nowMs;
    }
    receiver.next = next;
    if (this.#next - next < this.#window) receiver.behind = false;
    if (missing.length > 0) this.#resend(receiver, missing);
    else if (this.#queue.bytes > 0) this.#window++;
    this.#flushSoon();
  }

  #resend(receiver: Receiver, missing: number[]): void {
    const nowMs = this.context.clock.nowMs();
    if (nowMs - receiver.resentAtMs >= RESEND_MS) {
      receiver.resentAtMs = nowMs;
      receiver.resentThrough = 0;
    }
    for (const number of missing) {
      if (number <= receiver.resentThrough) continue;
      receiver.resentThrough = number;
      this.#sendAgain(number, receiver);
      if (number >= this.#halvedAt && !receiver.behind) {
        this.#halvedAt = this.#next;
        this.#window = Math.max(MIN_WINDOW, this.#window >> 1);
      }
    }
  }

  #sendAgain(number: number, { incarnation, lan }: Receiver): void {
    const sent = this.#history.at(number - this.#first);
    if (!sent) return;
    this.context.counters.resentDatagrams++;
    this.reach.doubt(incarnation);
    this.network.unicast(sent.datagram, lan);
  }

  #flush(): void {
    let slowest = this.#next;
    let slowestAwaited = this.#next;
    for (const { next, behind } of this.#receivers.values()) {
      slowest = Math.min(slowest, next);
      if (!behind) slowestAwaited = Math.min(slowestAwaited, next);
    }
    while (this.#first < slowest || this.#historyBytes > HISTORY_BYTES) {
      this.#historyBytes -= this.#history.shift()?.datagram.length ?? 0;
    }

    for (const waiter of this.#waiters.splice(0)) {
      if (this.#queue.bytes === 0) waiter.next ??= this.#next;
      if (waiter.next !== undefined && slowestAwaited >= waiter.next) this.context.clock.defer(waiter.action);
      else this.#waiters.push(waiter);
    }

    const datagramBytes = this.network.location?.maxDatagramBytes;
    if (!datagramBytes) return;
    this.#window = Math.min(this.#window, Math.ceil(MAX_WINDOW_BYTES / datagramBytes));
    const sentAtMs = this.context.wheel.nowMs;
    while (this.#queue.bytes > 0 && this.#next - slowestAwaited < this.#window) {
      const out = channelDatagram(NUMBERED, [this.#next++]);
      this.#queue.drainInto(out, datagramBytes);
      const datagram = out.take();
      this.#history.push({ datagram, sentAtMs });
      this.#historyBytes += datagram.length;
      this.reach.spread(datagram);
    }
    if (this.#history.length > 0 && !this.#nudge) this.#nudgeLater();
  }

  /** A receiver cannot miss the last datagram, nor know that its receipt was lost. Another copy makes it answer. */
  #nudgeLater(): void {
    const awaited = this.#next;
    this.#nudge = this.context.clock.after(this.#nudgeMs, () => {
      this.#nudge = undefined;
      const receivers = [...this.#receivers.values()];
      const othersKeepUp = receivers.some((receiver) => !this.#lags(receiver));
      for (const receiver of receivers) {
        if (receiver.next >= awaited) continue;
        this.#nudgeMs = Math.min(MAX_NUDGE_MS, this.#nudgeMs + NUDGE_MS);
        this.#sendAgain(this.#next - 1, receiver);
        if (othersKeepUp && !receiver.vital && this.#lags(receiver)) receiver.behind = true;
      }
      this.#flush();
    });
  }

  #lags({ next }: Receiver, byMs = LAG_MS): boolean {
    const oldest = this.#history.at(Math.max(0, next - this.#first));
    return oldest !== undefined && this.context.wheel.nowMs - oldest.sentAtMs > byMs;
  }
}
