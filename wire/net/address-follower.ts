import { SetupError } from '../errors.ts';
import type { Logger } from '../program/logger.ts';
import type { AddressChoice } from './address-choice.ts';

const POLL_MS = 500;

/** Opens sockets on an address, and gives the function that closes them. */
export type Binder = (host: string) => Promise<() => void>;

/** Keeps a program's sockets open on whatever address the host has now. */
export class AddressFollower {
  /** Why no sockets are open, or why they may be on the wrong card. */
  problem: string | undefined;
  #host: string | undefined;
  #unbind: (() => void) | undefined;
  #poll: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(
    private readonly choice: AddressChoice,
    private readonly logger: Logger,
    private readonly bind: Binder,
  ) {}

  /** Throws what the user must cure. Later, when clients depend on the program, the same is only logged. */
  async start(): Promise<void> {
    await this.#follow();
    this.#pollLater();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#poll);
    this.#release();
  }

  #pollLater(): void {
    if (this.#stopped) return;
    this.#poll = setTimeout(async () => {
      await this.#follow().catch((error: Error) =>
        this.#report(error instanceof SetupError ? error.message : `cannot use the network (${error.message})`),
      );
      this.#pollLater();
    }, POLL_MS);
  }

  async #follow(): Promise<void> {
    const host = this.choice.current();
    if (host !== undefined && host === this.#host) return this.#report(this.choice.doubt);
    const moved = this.#host !== undefined || this.problem !== undefined;
    this.#release();
    if (host === undefined)
      return this.#report(`${this.choice.missing}: other hosts are out of reach until it is back`);
    this.#unbind = await this.bind(host);
    this.#host = host;
    this.problem = undefined;
    if (this.#stopped) this.#release();
    else if (moved) this.logger.info(`now on the network at ${host}`);
  }

  #release(): void {
    this.#unbind?.();
    this.#unbind = undefined;
    this.#host = undefined;
  }

  #report(problem: string | undefined): void {
    if (problem && problem !== this.problem) this.logger.warn(problem);
    this.problem = problem;
  }
}
