import type { Store } from '../../storage/store.ts';

type Saved = [rule: string, track: number][];

const WITHOUT_LANES: Saved = [['', 0]];

/**
 * Each lane's messages travel in streams of their own, so that none waits behind another lane's. Those are its _track_.
 * A lane that may have gained or lost clients gets a new track with a higher number. That follows the tracks that have
 * ended, and so a client that changes lanes overtakes none of its own messages.
 */
export class Tracks {
  /** Those in use, in rising order. */
  numbers: number[];
  /** The default lane's, which is the last. Whatever has no lane takes it too. */
  main: number;
  #saved: Saved;

  constructor(private readonly store: Store) {
    const fact = store.fact<string>('tracks');
    this.#saved = fact ? JSON.parse(fact) : WITHOUT_LANES;
    this.numbers = this.#saved.map(([, track]) => track);
    this.main = this.numbers.at(-1) as number;
  }

  /** Each rule says whom a lane takes, of those that the lanes before it have left. The default lane's is empty. */
  assign(rules: string[]): void {
    const changed = rules.findIndex((rule, index) => rule !== this.#saved[index]?.[0]);
    if (changed < 0) return;
    this.numbers = rules.map((_, index) => (index < changed ? (this.numbers[index] as number) : ++this.main));
    this.#saved = rules.map((rule, index) => [rule, this.numbers[index] as number]);
    this.store.saveFact('tracks', JSON.stringify(this.#saved));
  }

  /** The same track, or the main one if it has ended. */
  resolve(track: number): number {
    return track === this.main || this.numbers.includes(track) ? track : this.main;
  }

  /** Whether receivers finish the earlier streams of `other` before they begin the next of `track`. */
  follows(track: number, other: number): boolean {
    return other === track || (other < track && !this.numbers.includes(other));
  }
}

/** A QoS 0 stream also says which the main track was. */
export function streamId(incarnation: string, ...tracks: number[]): string {
  return tracks.some((track) => track > 0) ? [incarnation, ...tracks].join('.') : incarnation;
}

export function readStreamId(id: string): { incarnation: string; track: number; main: number } {
  const [incarnation = '', track, main] = id.split('.');
  return { incarnation, track: Number(track) || 0, main: Number(main) || 0 };
}

export function trackOf(id: string): number {
  return id.includes('.') ? readStreamId(id).track : 0;
}
