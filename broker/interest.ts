import type { Qos } from './message.ts';

/**
 * How much a filter is wanted: the highest QoS, and for how many seconds messages are held while the subscriber
 * is out of reach. It is packed into one number, since tables hold millions.
 */
export type Interest = number;

/** The client of a clean session may well be connected behind a cut, so its messages are held too. */
export const MIN_HOLD_S = 24 * 3600;

export function interestOf(qos: Qos, holdS: number): Interest {
  return qos === 0 ? 0 : holdS * 4 + qos;
}

export function qosOf(interest: Interest): Qos {
  return (interest % 4) as Qos;
}

export function holdOf(interest: Interest): number {
  return Math.floor(interest / 4);
}

export function strongest(a: Interest | undefined, b: Interest): Interest {
  if (a === undefined || a === b) return b;
  return interestOf(Math.max(qosOf(a), qosOf(b)) as Qos, Math.max(holdOf(a), holdOf(b)));
}
