// Checks of the arguments of public calls, whose callers may have no types.

import type { Patience } from './condition.ts';

/** Node.js fires a timer that is longer than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const PATIENCE_OPTIONS = ['timeoutMs', 'signal'] as const;

/** Every send passes here, so it builds nothing unless it throws. */
export function checkOptions<Options>(call: string, options: Options, names: readonly (keyof Options)[]): void {
  if (typeof options !== 'object' || !options) {
    throw new TypeError(`the options of ${call} are no object: give ${names.join(', ')}`);
  }
  for (const name in options) {
    if (!names.includes(name)) throw new TypeError(`${call} has no option "${name}": give ${names.join(', ')}`);
  }
}

export function checkFunction<Value>(name: string, value: Value): Value {
  if (typeof value === 'function') return value;
  throw new TypeError(`${name} is ${typeof value}: give a function`);
}

export function inRange(name: string, value: number, least: number, most: number): number {
  if (typeof value === 'number' && value >= least && value <= most) return value;
  throw new RangeError(`${name} is ${value}: give a number from ${least} to ${most}`);
}

export function wholeInRange(name: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new RangeError(`${name} is ${value}: give a whole number from ${least} to ${most}`);
}

/** The options of a `receive`, where a number is `timeoutMs`. */
export function patienceOf(options: number | Patience): Patience & { timeoutMs: number } {
  if (typeof options !== 'number') checkOptions('receive', options, PATIENCE_OPTIONS);
  const { timeoutMs = Infinity, signal } = typeof options === 'number' ? { timeoutMs: options } : options;
  if (timeoutMs !== Infinity) inRange('timeoutMs', timeoutMs, 0, LONGEST_TIMER_MS);
  return { timeoutMs, signal };
}
