/**
 * The promise of ordered topics, from what clients see. Each arrival has a place in one sequence. A client of MQTT 5
 * reads that from the message. Those of older versions cannot, so their arrivals are compared with the others'.
 */
export class OrderChecker {
  /** The message at each number. */
  #sequence = new Map();
  /** By client: the highest number, and what has come of the messages that were sent only once. */
  #clients = new Map();

  constructor(private readonly world) {}

  arrived(client, message, { properties, dup }) {
    const seen = this.#clients.get(client) ?? { highest: 0, messages: new Set() };
    this.#clients.set(client, seen);
    const again = seen.messages.has(message);
    seen.messages.add(message);
    if (client.version < 5) return;
    const number = Number(properties?.userProperties?.['skerry-sequence']);
    if (!Number.isInteger(number)) this.world.fail(`${message.id} has reached ${client.id} without a number`);
    const other = this.#sequence.get(number) ?? message;
    if (other !== message)
      this.world.fail(`the order is broken: ${other.id} and ${message.id} both have number ${number}`);
    this.#sequence.set(number, message);
    message.places ??= new Set();
    if (message.places.add(number).size > message.sends) this.world.fail(`${message.id} is doubled in the sequence`);
    if (number <= seen.highest && !(dup && again)) {
      this.world.fail(`the order is broken: ${client.id} gets ${message.id} as ${number}, after ${seen.highest}`);
    }
    seen.highest = Math.max(seen.highest, number);
  }

  /** What was sent twice may have two places. */
  compare() {
    const lists = [...this.#clients].map(([{ id }, { messages }]) => ({
      id,
      messages,
      once: [...messages].filter(({ sends }) => sends === 1),
    }));
    for (const [index, one] of lists.entries()) {
      const latest = new Map();
      for (const { id, publisher, number } of one.once) {
        if (number < latest.get(publisher)) this.world.fail(`the order is broken: ${id} is late at ${one.id}`);
        latest.set(publisher, number);
      }
      for (const other of lists.slice(0, index)) {
        const theirs = other.once.filter((message) => one.messages.has(message));
        const odd = one.once
          .filter((message) => other.messages.has(message))
          .find((message, at) => message !== theirs[at]);
        if (odd) this.world.fail(`the order is broken: ${one.id} and ${other.id} differ at ${odd.id}`);
      }
    }
  }
}
