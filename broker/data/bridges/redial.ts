import { crc32 } from 'node:zlib';
import { jitteredBackoffMs } from '../../../wire/backoff.ts';
import { Reason } from '../mqtt/codes.ts';
import type { LineEnding } from './line.ts';
import type { Dialect } from './remote.ts';
import type { BridgeSettings } from './settings.ts';

const FIRST_MS = 250;
const LONGEST_MS = 15_000;
/** A remote that has spoken a dialect is asked in a lesser one only in every so many rounds, unless it says so. */
const DOUBTING_ROUNDS = 8;

/** In CONNACK. An old broker that misreads a CONNECT may also find fault with the client id. */
const MISUNDERSTOOD: number[] = [1, 2, Reason.malformedPacket, Reason.protocolError, Reason.unsupportedProtocolVersion];

/** When a bridge dials, and in which dialect. Each round starts with the best, so a remote's upgrade is noticed. */
export class Redial {
  dueAtMs = 0;
  readonly #dialects: Dialect[];
  #step = 0;
  #spoken: Dialect | undefined;
  #rounds = 0;
  /** The last round ended before a connection was made. */
  #shutOut = false;
  /** In this round a better dialect has failed, and the remote has not said why. */
  #unexplained = false;
  #startingOver = false;

  constructor(
    { protocol, tryPrivate }: BridgeSettings,
    private readonly newId: () => string,
  ) {
    const old: Dialect[] = tryPrivate ? ['private', 'plain'] : ['plain'];
    this.#dialects = protocol === '5' ? ['v5'] : protocol === '3.1.1' ? old : ['v5', ...old];
  }

  get dialect(): Dialect {
    return this.#dialects[this.#step] as Dialect;
  }

  /** False if the connection is to be given up at once: the remote may have been down only for the better dialect. */
  greeted(): boolean {
    this.#startingOver = this.#unexplained && this.dialect !== this.#spoken;
    this.#spoken = this.dialect;
    if (this.#shutOut) this.forgive();
    return !this.#startingOver;
  }

  /** The connection has been of use, so the next one need not wait long. */
  forgive(): void {
    this.#rounds = 0;
  }

  /** False if the round goes on, at once and in another dialect. */
  ended({ stage, code }: LineEnding, nowMs: number): boolean {
    const doubted = this.dialect !== this.#spoken || this.#rounds % DOUBTING_ROUNDS === DOUBTING_ROUNDS - 1;
    const misunderstood = stage === 'greeting' && (code === undefined ? doubted : MISUNDERSTOOD.includes(code));
    this.#step = misunderstood ? (this.#step + 1) % this.#dialects.length : 0;
    this.#unexplained = this.#step > 0 && (this.#unexplained || code === undefined);
    const goesOn = this.#step > 0 || this.#startingOver;
    this.#startingOver = false;
    if (goesOn) return false;
    this.#shutOut = stage !== 'open';
    this.dueAtMs = nowMs + jitteredBackoffMs(this.#rounds++, FIRST_MS, LONGEST_MS, crc32(this.newId()) / 2 ** 32);
    return true;
  }
}
