/** A token counts how often it has come to each seat of its ring. */
interface Visiting {
  visits: number[];
}

/**
 * One seat's hold on a ring's token. The counts tell a copy from the token itself, and a request that has been met
 * from one that has not.
 */
export class Seat<Token extends Visiting> {
  held: Token | undefined;
  /** How often the token has come here. */
  visits = 0;
  /** How often it had come to each other seat when that asked for it. */
  readonly #requests = new Map<number, number>();

  constructor(
    readonly index: number,
    private readonly seats: number,
  ) {}

  /** False for a copy. */
  take(token: Token): boolean {
    const visits = token.visits[this.index] ?? 0;
    if (visits <= this.visits || token.visits.length !== this.seats) return false;
    this.visits = visits;
    this.held = token;
    return true;
  }

  /** The first token of a ring, which comes from nobody. */
  begin(load: Omit<Token, 'visits'>): void {
    const visits = Array.from({ length: this.seats }, (_, seat) => Number(seat === this.index));
    this.take({ ...load, visits } as Token);
  }

  requested(seat: number, visits: number): void {
    this.#requests.set(seat, Math.max(visits, this.#requests.get(seat) ?? 0));
  }

  /** The next seat round the ring that has asked for the token, or that `needs` it anyway. Without one it rests. */
  next({ visits }: Token, needs: (seat: number) => boolean = () => false): number | undefined {
    for (let step = 1; step < this.seats; step++) {
      const seat = (this.index + step) % this.seats;
      if (needs(seat) || (this.#requests.get(seat) ?? -1) >= (visits[seat] as number)) return seat;
    }
    return undefined;
  }

  /** Gives the token as it is to be sent. */
  release(token: Token, to: number): Token {
    this.held = undefined;
    this.#requests.delete(to);
    return { ...token, visits: token.visits.map((visits, seat) => visits + Number(seat === to)) };
  }
}
