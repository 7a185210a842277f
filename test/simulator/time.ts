const MAX_EVENTS_AT_ONE_TIME = 1_000_000;
const EPOCH_MS = Date.UTC(2030, 0, 1);

const before = (a, b) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

/** Simulated time: a heap of events, run in order as fast as they compute. */
export class Timeline {
  nowMs = 0;
  #heap = [];
  #order = 0;

  after(delayMs, action) {
    const event = { atMs: this.nowMs + delayMs, order: this.#order++, action };
    const heap = this.#heap;
    let at = heap.length;
    for (; at > 0 && before(event, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
    heap[at] = event;
  }

  run(durationMs) {
    const endMs = this.nowMs + durationMs;
    for (let atOnce = 0; this.#heap[0]?.atMs <= endMs; ) {
      const event = this.#take();
      atOnce = event.atMs === this.nowMs ? atOnce + 1 : 0;
      if (atOnce > MAX_EVENTS_AT_ONE_TIME) throw new Error('time stands still: something loops');
      this.nowMs = event.atMs;
      event.action();
    }
    this.nowMs = endMs;
  }

  #take() {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && before(heap[child + 1], heap[child])) child++;
      if (!before(heap[child], last)) break;
      heap[at] = heap[child];
      at = child;
    }
    if (heap.length > 0) heap[at] = last;
    return first;
  }
}

/** One run of a program: the clock that it is given, which can be paused, stepped and ended. */
export class Process {
  alive = true;
  wallOffsetMs = 0;
  /** Time that has passed for this process without its timers, to reach far deadlines cheaply. */
  skippedMs = 0;
  #held = undefined;

  constructor(private readonly timeline: Timeline) {}

  nowMs() {
    return this.timeline.nowMs + this.skippedMs;
  }

  wallMs() {
    return EPOCH_MS + this.timeline.nowMs + this.wallOffsetMs;
  }

  run(action) {
    if (this.#held) this.#held.push(action);
    else if (this.alive) action();
  }

  after(delayMs, action) {
    let wanted = true;
    this.timeline.after(delayMs, () => this.run(() => wanted && action()));
    return {
      cancel() {
        wanted = false;
      },
    };
  }

  every(periodMs, action) {
    const beat = () => {
      timer = this.after(periodMs, beat);
      action();
    };
    let timer = this.after(periodMs, beat);
    return { cancel: () => timer.cancel() };
  }

  defer(action) {
    this.timeline.after(0, () => this.run(action));
  }

  pause(durationMs) {
    if (this.#held) return;
    this.#held = [];
    this.timeline.after(durationMs, () => {
      const held = this.#held;
      this.#held = undefined;
      for (const action of held) this.run(action);
    });
  }
}
