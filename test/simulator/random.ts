/** A seeded source of randomness (Mulberry32). One seed replays a whole run. */
export class Random {
  constructor(private state: number) {}

  next() {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  between(least, most) {
    return least + this.next() * (most - least);
  }

  integer(least, most) {
    return Math.floor(this.between(least, most + 1));
  }

  chance(probability) {
    return probability > 0 && this.next() < probability;
  }

  pick(items) {
    return items[this.integer(0, items.length - 1)];
  }

  id(bytes) {
    return Buffer.from(Array.from({ length: bytes }, () => this.integer(0, 255))).toString('base64url');
  }
}
