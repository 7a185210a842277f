import type { Letter } from '../mailbox.ts';

/** After so many failures of its own, a message lets others go first. */
const STRIKES = 2;
/** How often one is tried when there is no other. */
const RETRY_MS = 30_000;

interface Suspect {
  strikes: number;
  /** As of its last failure. */
  taken: number;
  atMs: number;
}

/**
 * Finds a message on which the remote always fails. Those that were under way at a failure go one at a time. One that
 * keeps failing is given up only if the remote takes another just before, or else an outage would cost good messages.
 */
export class Suspects {
  /** By the letters' packet ids. */
  readonly #suspects = new Map<number, Suspect>();
  /** Counts what the remote has taken. */
  #taken = 0;
  #witnessed = false;

  get any(): boolean {
    return this.#suspects.size > 0;
  }

  bytesAmong(letters: Iterable<Letter>): number {
    return [...letters].reduce(
      (sum, letter) => sum + (this.#suspects.has(letter.packetId) ? letter.message.bytes : 0),
      0,
    );
  }

  /** Forgets those that have left the queue. */
  keepOnly(letters: Letter[]): void {
    if (!this.any) return;
    const queued = new Set(letters.map(({ packetId }) => packetId));
    for (const packetId of this.#suspects.keys()) if (!queued.has(packetId)) this.#suspects.delete(packetId);
  }

  /** The one to try now. With `more`, others wait behind all these, so the first cannot wait for a witness. */
  next(letters: Letter[], more: boolean, nowMs: number): Letter | undefined {
    const due = letters.find(({ packetId }, index) => {
      const suspect = this.#suspects.get(packetId);
      if (!suspect || suspect.strikes < STRIKES || suspect.taken < this.#taken) return true;
      return index === 0 && nowMs - suspect.atMs >= RETRY_MS;
    });
    if (due || !more) return due;
    this.#witnessed = true;
    return letters[0];
  }

  taken({ packetId }: Letter): void {
    this.#suspects.delete(packetId);
    this.#taken++;
    this.#witnessed = true;
  }

  /** They were under way at a failure that is nobody's in particular. */
  add(letters: Letter[]): void {
    this.#witnessed = false;
    for (const { packetId } of letters) {
      if (!this.#suspects.has(packetId)) this.#suspects.set(packetId, { strikes: 0, taken: 0, atMs: 0 });
    }
  }

  /** True if it is to be given up. With `accused`, the remote has named a fault that a message can have. */
  strike({ packetId }: Letter, accused: boolean, nowMs: number): boolean {
    const strikes = (this.#suspects.get(packetId)?.strikes ?? 0) + 1;
    const guilty = accused ? strikes >= STRIKES : strikes > STRIKES && this.#witnessed;
    this.#suspects.set(packetId, { strikes, taken: this.#taken, atMs: nowMs });
    this.#witnessed = false;
    return guilty;
  }
}
