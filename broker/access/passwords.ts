import { createHmac, randomBytes } from 'node:crypto';
import type { Context } from '../context.ts';
import { FairQueue } from './fair-queue.ts';
import { verifyPassword } from './hashes.ts';
import type { Denial } from './permit.ts';
import type { Roster, User } from './roster.ts';
import { type Attempt, sourceOf, Throttle } from './throttle.ts';

type Verdict = (outcome: User | Denial) => void;

/** One hash, and all who wait for it. */
interface Check {
  waiters: Set<Verdict>;
  withdraw(): void;
}

/** Checks passwords, with as few hashes as will do. */
export class Passwords {
  readonly #key = randomBytes(32);
  /** The keyed digest of a password that has been verified. It goes with the record that it was verified against. */
  readonly #verified = new WeakMap<User, string>();
  readonly #checks = new Map<string, Check>();
  readonly #queue = new FairQueue();
  readonly #throttle: Throttle;

  constructor(
    private readonly context: Pick<Context, 'clock' | 'warnings'>,
    private readonly roster: Roster,
    private readonly verify = verifyPassword,
  ) {
    this.#throttle = new Throttle(context.clock);
  }

  /** If the verdict has to wait, the result withdraws the question. */
  check(address: string, name: string, password: Buffer, done: Verdict): (() => void) | undefined {
    const user = this.roster.user(name);
    const nameDigest = this.#digest(name);
    const attempt = {
      source: sourceOf(address),
      name: nameDigest,
      password: this.#digest(nameDigest, this.#digest(user?.hash ?? ''), password),
    };
    const known = this.#known(attempt, user);
    if (known) return void done(known);

    const id = `${attempt.source} ${attempt.password}`;
    const check = this.#checks.get(id) ?? this.#begin(id, attempt, user, password);
    const waiter: Verdict = (outcome) => done(outcome);
    check.waiters.add(waiter);
    return () => {
      if (check.waiters.delete(waiter) && check.waiters.size === 0) check.withdraw();
    };
  }

  #known(attempt: Attempt, user: User | undefined): User | Denial | undefined {
    if (this.#throttle.isKnownWrong(attempt)) return 'bad-credentials';
    if (this.#throttle.refuses(attempt)) return 'too-many-attempts';
    if (user && this.#verified.get(user) === attempt.password) return this.#pass(attempt, user);
    this.#throttle.begun(attempt);
    return this.#queue.hasRoom(attempt.source) ? undefined : 'busy';
  }

  #begin(id: string, attempt: Attempt, user: User | undefined, password: Buffer): Check {
    const job = async (): Promise<void> => {
      const outcome = await this.#hash(attempt, user, password);
      this.context.clock.defer(() => {
        this.#checks.delete(id);
        for (const waiter of check.waiters) waiter(outcome);
      });
    };
    const check: Check = {
      waiters: new Set(),
      withdraw: () => {
        if (this.#queue.withdraw(attempt.source, job)) this.#checks.delete(id);
      },
    };
    this.#checks.set(id, check);
    this.#queue.add(attempt.source, job);
    return check;
  }

  async #hash(attempt: Attempt, user: User | undefined, password: Buffer): Promise<User | Denial> {
    if (this.#throttle.refusesSource(attempt)) return 'too-many-attempts';
    // Clients of one user at many addresses wait in many lines, and the first answers for all.
    if (user && this.#verified.get(user) === attempt.password) return this.#pass(attempt, user);
    try {
      const matches = await this.verify(user?.hash ?? this.#decoy(attempt), password);
      if (matches && user?.hash) return this.#pass(attempt, user);
    } catch (error) {
      this.context.warnings.warn('hashing', `cannot check a password (${error}): check the host's free memory`);
      return 'busy';
    }
    this.#throttle.failed(attempt);
    return 'bad-credentials';
  }

  #pass(attempt: Attempt, user: User): User {
    this.#verified.set(user, attempt.password);
    this.#throttle.passed(attempt);
    return user;
  }

  /** Imported hashes differ in cost, so an unknown name is tried against that of some user, and always the same. */
  #decoy({ name }: Attempt): string {
    const { hashes } = this.roster;
    return hashes[Buffer.from(name, 'base64').readUInt32BE() % hashes.length] ?? '';
  }

  #digest(...parts: (string | Buffer)[]): string {
    const hmac = createHmac('sha256', this.#key);
    for (const part of parts) hmac.update(part);
    return hmac.digest('base64');
  }
}
