export interface Timer {
  cancel(): void;
}

/** All that protocol code knows of time, so that a simulator can stand in. */
export interface Clock {
  /** Monotonic: timeouts use this one. */
  nowMs(): number;
  /** The wall clock, which may be wrong or jump. */
  wallMs(): number;
  after(delayMs: number, action: () => void): Timer;
  /** Beats that a stalled event loop missed are not made up for, so counting them measures time spent awake. */
  every(periodMs: number, action: () => void): Timer;
  /** Runs once the input of this turn of the event loop has been read. */
  defer(action: () => void): void;
}

export const systemClock: Clock = {
  nowMs: () => performance.now(),
  wallMs: () => Date.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  every(periodMs, action) {
    const interval = setInterval(action, periodMs);
    return { cancel: () => clearInterval(interval) };
  },
  defer: (action) => void setImmediate(action),
};

/** Gives a function that asks for `action` at the end of the turn. However often it is asked, it runs once. */
export function oncePerTurn(clock: Clock, action: () => void): () => void {
  let asked = false;
  const run = (): void => {
    asked = false;
    action();
  };
  return () => {
    if (asked) return;
    asked = true;
    clock.defer(run);
  };
}
