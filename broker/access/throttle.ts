import { isIPv6 } from 'node:net';
import type { Clock } from '../../wire/clock.ts';
import { isLoopback, plainAddress } from '../../wire/net/address.ts';
import { Recent } from '../../wire/recent.ts';

const WINDOW_MS = 60_000;
const GUESSES_PER_NAME = 10;
const FAILURES_PER_SOURCE = 1000;

/** The name and the password are keyed digests. */
export interface Attempt {
  source: string;
  name: string;
  password: string;
}

/**
 * Limits guessing. It counts different passwords, not tries, so a device that repeats a stale one never reaches
 * a limit, and neither do the others at its address.
 */
export class Throttle {
  /** By source and name: the passwords that are not known to be right, and whether each is known to be wrong. */
  readonly #guesses: Recent<Map<string, boolean>>;
  readonly #failures: Recent<{ count: number }>;
  /** The sources and names that have logged in. Failures under other names do not shut them out. */
  readonly #familiar: Recent<true>;

  constructor(clock: Clock) {
    this.#guesses = new Recent(clock, WINDOW_MS);
    this.#failures = new Recent(clock, WINDOW_MS);
    this.#familiar = new Recent(clock, Number.POSITIVE_INFINITY);
  }

  isKnownWrong(attempt: Attempt): boolean {
    return this.#guesses.get(pairOf(attempt))?.get(attempt.password) === true;
  }

  /** The right password is refused too, or the refusal would tell it from the wrong ones. */
  refuses(attempt: Attempt): boolean {
    const guesses = this.#guesses.get(pairOf(attempt));
    const usedUp = guesses !== undefined && guesses.size >= GUESSES_PER_NAME && !guesses.has(attempt.password);
    return usedUp || this.refusesSource(attempt);
  }

  refusesSource(attempt: Attempt): boolean {
    const failures = this.#failures.get(attempt.source)?.count ?? 0;
    return failures >= FAILURES_PER_SOURCE && !this.#familiar.get(pairOf(attempt));
  }

  /** A guess counts before it is hashed: that it was not let in at once already says something of it. */
  begun(attempt: Attempt): void {
    this.#guessesOf(attempt).set(attempt.password, false);
  }

  failed(attempt: Attempt): void {
    if (this.isKnownWrong(attempt)) return;
    this.#guessesOf(attempt).set(attempt.password, true);
    (this.#failures.get(attempt.source) ?? this.#failures.set(attempt.source, { count: 0 })).count++;
  }

  passed(attempt: Attempt): void {
    this.#guesses.get(pairOf(attempt))?.delete(attempt.password);
    this.#familiar.set(pairOf(attempt), true);
  }

  #guessesOf(attempt: Attempt): Map<string, boolean> {
    return this.#guesses.get(pairOf(attempt)) ?? this.#guesses.set(pairOf(attempt), new Map());
  }
}

/** Stands for all the addresses that one host may choose among: those of loopback, or of an IPv6 /64. */
export function sourceOf(address: string): string {
  const plain = plainAddress(address.replace(/%.*/, ''));
  if (isLoopback(plain)) return 'loopback';
  if (!isIPv6(plain)) return plain;
  const [head = [], tail = []] = plain.split('::').map((part) => part.split(':').filter((group) => group !== ''));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill('0'), ...tail];
  return `${groups.slice(0, 4).join(':')}::/64`;
}

function pairOf({ source, name }: Attempt): string {
  return `${source} ${name}`;
}
