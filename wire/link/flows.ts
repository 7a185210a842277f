import { Fifo } from '../fifo.ts';

export const MAX_FLOWS = 2 ** 14;
/** Past its limit a queue takes this much more from flows that hold little, so that a flood drops only its own. */
export const RESERVE_BYTES = 16 * 2 ** 20;
const MODEST_FLOW_BYTES = 256 * 2 ** 10;

interface Waiting {
  readonly frame: Buffer;
  readonly reserved: boolean;
  next: Waiting | undefined;
}

/** Frames that keep their order. A flow exists only while it has any. */
export interface Flow {
  readonly name: string;
  /** Unique among the flows that now exist, and small. */
  readonly number: number;
  first: Waiting;
  last: Waiting;
  /** How much of the first frame has gone. */
  offset: number;
  heldBytes: number;
  /** How much it has had of its turn. What it takes beyond a turn comes off the next. */
  spentBytes: number;
}

/** The waiting frames of one kind, in flows that take turns by bytes. */
export class Flows {
  /** What has not gone yet. */
  bytes = 0;

  readonly #byName = new Map<string, Flow>();
  readonly #turns = new Fifo<Flow>();
  readonly #freeNumbers: number[] = [];
  /** A frame counts in full until its end has gone, which bounds what the receiver must hold as well. */
  #heldBytes = 0;
  #reservedBytes = 0;

  constructor(private readonly limitBytes: number) {}

  /** Whose turn it is. */
  get current(): Flow | undefined {
    return this.#turns.at(0);
  }

  /** False if there is no room, and the frame was dropped. */
  push(frame: Buffer, name: string): boolean {
    let flow = this.#byName.get(name);
    if (!flow && this.#byName.size >= MAX_FLOWS) return false;
    const reserved = this.#heldBytes - this.#reservedBytes >= this.limitBytes;
    if (reserved) {
      const modestBytes = Math.min(MODEST_FLOW_BYTES, this.limitBytes / (this.#byName.size + 1));
      if ((flow?.heldBytes ?? 0) + frame.length > modestBytes) return false;
      if (this.#reservedBytes + frame.length > RESERVE_BYTES) return false;
      this.#reservedBytes += frame.length;
    }
    const waiting = { frame, reserved, next: undefined };
    if (flow) flow.last = flow.last.next = waiting;
    else {
      const number = this.#freeNumbers.pop() ?? this.#byName.size;
      flow = { name, number, first: waiting, last: waiting, offset: 0, heldBytes: 0, spentBytes: 0 };
      this.#byName.set(name, flow);
      this.#turns.push(flow);
    }
    flow.heldBytes += frame.length;
    this.#heldBytes += frame.length;
    this.bytes += frame.length;
    return true;
  }

  /** So many bytes of the current flow's first frame have gone. */
  advance(bytes: number, turnBytes: number): void {
    const flow = this.current as Flow;
    const { frame, next } = flow.first;
    this.bytes -= bytes;
    flow.offset += bytes;
    flow.spentBytes += bytes;
    if (flow.offset === frame.length) {
      flow.offset = 0;
      this.#release(flow, flow.first);
      if (!next) {
        this.#forget(flow);
        return;
      }
      flow.first = next;
    }
    if (flow.spentBytes < turnBytes) return;
    flow.spentBytes %= turnBytes;
    this.#turns.push(this.#turns.shift() as Flow);
  }

  /** Gives up the frames of which nothing has gone. */
  takeUnsent(take: (frame: Buffer, flow: string) => void): void {
    for (let left = this.#turns.length; left > 0; left--) {
      const flow = this.current as Flow;
      const begun = flow.offset > 0;
      for (let waiting = begun ? flow.first.next : flow.first; waiting; waiting = waiting.next) {
        this.bytes -= waiting.frame.length;
        this.#release(flow, waiting);
        take(waiting.frame, flow.name);
      }
      flow.last = flow.first;
      flow.last.next = undefined;
      if (begun) this.#turns.push(this.#turns.shift() as Flow);
      else this.#forget(flow);
    }
  }

  #release(flow: Flow, { frame, reserved }: Waiting): void {
    flow.heldBytes -= frame.length;
    this.#heldBytes -= frame.length;
    if (reserved) this.#reservedBytes -= frame.length;
  }

  #forget({ name, number }: Flow): void {
    this.#turns.shift();
    this.#byName.delete(name);
    if (this.#byName.size > 0) this.#freeNumbers.push(number);
    else this.#freeNumbers.length = 0;
  }
}
