import { IllegalStateError, InvalidDestinationError, type SkerryError } from '../errors.ts';
import type { Identity } from '../identity.ts';
import type { Sender } from '../sending/sender.ts';
import { isTemporary, TemporaryTopic } from '../temporary-topic.ts';
import { Feed } from './feed.ts';
import type { AcknowledgeMode } from './handout.ts';
import { type ConsumerRequest, endingsOf, Subscription } from './subscription.ts';

/** All of a connection's feeds, and the rules that JMS sets among them: for names, and for temporary topics. */
export class Feeds {
  readonly #sender: Sender;
  readonly #identity: Identity;
  readonly #feeds = new Set<Feed>();
  readonly #temporaryTopics = new Set<string>();

  constructor(sender: Sender, identity: Identity) {
    this.#sender = sender;
    this.#identity = identity;
  }

  /** Gives the feed at once, so that its owner can end it while it is opening. */
  open(request: ConsumerRequest, mode: AcknowledgeMode, onEnd: () => void): { feed: Feed; opened: Promise<void> } {
    const subscription = new Subscription(request, this.#identity, mode);
    subscription.checkSupport(this.#sender.broker);
    this.#checkTemporary(subscription);
    const namesakes = this.#named(subscription.name, subscription.durable);
    for (const other of namesakes) if (!other.stopped) checkCompatible(subscription, other.subscription);
    // A closed consumer may still be connected, for the sake of acknowledgements. Only a member of its group can stay.
    const superseded = namesakes.filter((other) => !areInOneGroup(subscription, other.subscription));

    const feed: Feed = new Feed(subscription, mode === 'dups-ok', this.#sender.board, () => {
      this.#feeds.delete(feed);
      onEnd();
    });
    this.#feeds.add(feed);
    return { feed, opened: Promise.all(superseded.map((other) => other.end())).then(() => feed.open(request.signal)) };
  }

  async unsubscribe(name: string): Promise<void> {
    const endings = endingsOf(name, this.#identity);
    const feeds = this.#named(name, true);
    if (feeds.some(({ ending }) => !ending)) {
      const cure = 'close its consumers, and acknowledge or commit what they have received';
      throw new IllegalStateError(`the subscription "${name}" is in use: ${cure}`);
    }
    await Promise.all(feeds.map(({ ending }) => ending));
    const { board } = this.#sender;
    for (const greeting of endings) {
      const line = board.add({ greeting, attach: async () => {} });
      await board.open(line, `the end of the subscription "${name}"`);
      await line.close();
    }
  }

  createTemporaryTopic(): TemporaryTopic {
    const topic: TemporaryTopic = new TemporaryTopic(() => {
      if ([...this.#feeds].some(({ stopped, subscription }) => !stopped && subscription.topics.has(topic))) {
        throw new IllegalStateError(`the temporary topic ${topic} has a consumer: close that first`);
      }
      this.#temporaryTopics.delete(topic.mqttTopic);
    });
    this.#temporaryTopics.add(topic.mqttTopic);
    return topic;
  }

  /** Has every consumer look again at whether it may go on. */
  wake(): void {
    for (const feed of this.#feeds) feed.changes.notify();
  }

  failAll(error: SkerryError): void {
    for (const feed of this.#feeds) void feed.end(error);
  }

  /** Durable subscriptions have one set of names, shared or not, and the others have another. */
  #named(name: string | undefined, durable: boolean): Feed[] {
    if (name === undefined) return [];
    return [...this.#feeds].filter(
      ({ subscription }) => subscription.name === name && subscription.durable === durable,
    );
  }

  #checkTemporary({ topics, durable }: Subscription): void {
    if (!isTemporary(topics)) return;
    if (!this.#temporaryTopics.has(topics.expression.cover)) {
      const fault = `${topics} is not a temporary topic of this connection, or has been deleted`;
      throw new InvalidDestinationError(`${fault}: consume it where it was created`);
    }
    if (durable) throw new InvalidDestinationError(`${topics} ends with its connection: use a consumer that does too`);
  }
}

function areInOneGroup(a: Subscription, b: Subscription): boolean {
  return a.shared && b.shared && a.purpose === b.purpose;
}

function checkCompatible(wanted: Subscription, active: Subscription): void {
  if (areInOneGroup(wanted, active)) return;
  const how = wanted.shared && active.shared ? ' with another topic or selector' : '';
  throw new IllegalStateError(`${wanted} has an open consumer${how}: close that first, or choose another name`);
}
