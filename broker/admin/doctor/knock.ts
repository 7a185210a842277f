import { type Clock, systemClock } from '../../../wire/clock.ts';
import { NOT_SKERRY, OTHER_KEY } from '../../../wire/keys/secure-streams.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import { call } from '../../routing/tree/calls.ts';
import type { Answer } from '../../routing/tree/messages.ts';

/** Enough for TCP and TLS over a round trip of almost 2 s. */
export const PATIENCE_MS = 4000;
const AT_ONCE = 64;
/** With all of them silent, the third wave would end too late. */
const LAST_START_MS = 1.25 * PATIENCE_MS;

/** The most telling first. A path that is `slow` has left time for the handshake only. The manager just hangs up. */
export const RESULTS = [
  'present',
  'slow',
  'manager',
  'other broker',
  'other key',
  'not Skerry',
  'refused',
  'silent',
] as const;

export interface Knocked {
  address: string;
  result: (typeof RESULTS)[number];
  /** For people. */
  reason: string;
}

export interface Target {
  cluster: string;
  addresses: string[];
}

const FAILURES: Record<string, Omit<Knocked, 'address'>> = {
  [OTHER_KEY]: { result: 'other key', reason: 'what answers there has another key' },
  [NOT_SKERRY]: { result: 'not Skerry', reason: 'what answers there is not Skerry' },
  ECONNREFUSED: { result: 'refused', reason: 'connection refused' },
  ENETUNREACH: { result: 'silent', reason: 'no route to its network' },
  EHOSTUNREACH: { result: 'silent', reason: 'no route to the host' },
  ENOTFOUND: { result: 'silent', reason: 'no such name' },
  EAI_AGAIN: { result: 'silent', reason: 'the name server does not answer' },
};

export function isOpen({ result }: Knocked): boolean {
  return result === 'present' || result === 'slow';
}

export function hasKey(knocked: Knocked): boolean {
  return isOpen(knocked) || knocked.result === 'manager' || knocked.result === 'other broker';
}

/** Tries all addresses at once, and gives the most telling outcome. A knock changes nothing at the other end. */
export function knock(
  dialer: Dialer,
  { cluster, addresses }: Target,
  signal: AbortSignal,
  clock: Clock = systemClock,
): Promise<Knocked> {
  const outcomes = addresses.map((address): Knocked => ({ address, result: 'silent', reason: 'no answer' }));
  const cancels: (() => void)[] = [];
  let pending = addresses.length;
  return new Promise((resolve) => {
    const end = (): void => {
      deadline.cancel();
      signal.removeEventListener('abort', end);
      resolve({ ...(outcomes.toSorted((a, b) => rankOf(a) - rankOf(b))[0] as Knocked) });
      for (const cancel of cancels.splice(0)) cancel();
    };
    const deadline = clock.after(PATIENCE_MS, end);
    if (signal.aborted) return end();
    signal.addEventListener('abort', end);
    for (const outcome of outcomes) {
      const settle = (found: Partial<Knocked>): void => {
        Object.assign(outcome, found);
        if (--pending === 0 || outcome.result === 'present') end();
      };
      const cancel = dialer.dial(outcome.address, {
        connected(stream) {
          Object.assign(outcome, { result: 'slow', reason: 'it is slow' });
          const link = call(clock, stream, { type: 'knock', to: cluster }, (answer) => settle(meaningOf(answer)));
          cancels.push(() => link.destroy('it has been tried'));
        },
        // A name's addresses each give a reason.
        failed: (reason) => settle(FAILURES[reason.split(', ').find((one) => one in FAILURES) ?? ''] ?? { reason }),
      });
      cancels.push(cancel);
    }
  });
}

/** Those for which no time is left are not in the result. */
export async function knockAll<T extends Target>(
  dialer: Dialer,
  targets: T[],
  signal: AbortSignal,
  clock: Clock = systemClock,
): Promise<(T & Knocked)[]> {
  const lastStartMs = clock.nowMs() + LAST_START_MS;
  const tried: (T & Knocked)[] = [];
  const queue = targets.entries();
  async function work(): Promise<void> {
    for (const [index, target] of queue) {
      if (clock.nowMs() > lastStartMs) return;
      tried[index] = { ...target, ...(await knock(dialer, target, signal, clock)) };
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return tried;
}

function rankOf({ result }: Knocked): number {
  return RESULTS.indexOf(result);
}

/** A member of the cluster names its representative. */
function meaningOf(answer: Answer | string): Partial<Knocked> {
  if (typeof answer === 'string') return { result: 'manager', reason: 'what answers there is no broker' };
  const foreign = answer.type === 'elsewhere' && answer.addresses.length === 0;
  return foreign
    ? { result: 'other broker', reason: 'a broker of another cluster answers there' }
    : { result: 'present', reason: 'it answers' };
}
