import { type SkerryError, TimeoutError } from './errors.ts';
import { Inbox } from './inbox.ts';
import type { Settings } from './options.ts';
import type { Publication } from './publication.ts';
import type { Topic } from './topic.ts';
import type { Transport } from './transport.ts';

interface Subscription {
  inboxes: Set<Inbox>;
  /** Whether the broker has confirmed it on the present transport. */
  confirmed: boolean;
}

/** A connection's subscriptions: one at the broker for each topic, shared by the inboxes of that topic's consumers. */
export class Subscriptions {
  readonly #settings: Settings;
  #transport: Transport | undefined;
  readonly #byTopic = new Map<string, Subscription>();
  /** The inboxes that wait for their first confirmation, and how to end each wait. */
  readonly #unconfirmed = new Map<Inbox, () => void>();
  readonly #full = new Set<Inbox>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** `settled` resolves when the broker has confirmed the subscription, or the inbox has closed. */
  add(topic: Topic): { inbox: Inbox; settled: Promise<void> } {
    const inbox: Inbox = new Inbox(topic, this.#settings, () => this.#madeRoom(inbox));
    let subscription = this.#byTopic.get(topic.mqttTopic);
    if (!subscription) {
      subscription = { inboxes: new Set(), confirmed: false };
      this.#byTopic.set(topic.mqttTopic, subscription);
      this.#subscribe(topic.mqttTopic, subscription);
    }
    subscription.inboxes.add(inbox);
    return { inbox, settled: subscription.confirmed ? Promise.resolve() : this.#awaitConfirmation(inbox) };
  }

  remove(inbox: Inbox, failure?: SkerryError): void {
    const { mqttTopic } = inbox.topic;
    const inboxes = this.#byTopic.get(mqttTopic)?.inboxes;
    if (inboxes?.delete(inbox) && inboxes.size === 0) {
      this.#byTopic.delete(mqttTopic);
      this.#transport?.unsubscribe(mqttTopic);
    }
    inbox.close(failure);
    this.#unconfirmed.get(inbox)?.();
  }

  failAll(failure: SkerryError): void {
    for (const { inboxes } of this.#byTopic.values()) for (const inbox of inboxes) this.remove(inbox, failure);
  }

  /** Returns whether every inbox has room for more. */
  deliver(publication: Publication, qos: number): boolean {
    for (const inbox of this.#byTopic.get(publication.topic)?.inboxes ?? []) {
      inbox.put(publication, qos);
      if (inbox.full) this.#full.add(inbox);
    }
    return this.#full.size === 0;
  }

  /** Resolves when the broker has answered for every subscription, and never if the transport ends first. */
  async attach(transport: Transport): Promise<void> {
    this.#transport = transport;
    await Promise.all([...this.#byTopic].map(([topic, subscription]) => this.#subscribe(topic, subscription)));
  }

  detach(): void {
    this.#transport = undefined;
    for (const subscription of this.#byTopic.values()) subscription.confirmed = false;
  }

  #subscribe(topic: string, subscription: Subscription): Promise<void> {
    return new Promise((resolve) => {
      this.#transport?.subscribe(topic, (refusal) => {
        subscription.confirmed = !refusal;
        // Where a consumer is still being created, the caller is told instead.
        const inUse = [...subscription.inboxes].some((inbox) => !this.#unconfirmed.has(inbox));
        if (refusal && inUse) this.#settings.onError(refusal);
        for (const inbox of subscription.inboxes) {
          if (refusal) this.remove(inbox, refusal);
          else this.#unconfirmed.get(inbox)?.();
        }
        resolve();
      });
    });
  }

  #awaitConfirmation(inbox: Inbox): Promise<void> {
    const { timeoutMs } = this.#settings;
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        const fault = `the subscription to ${inbox.topic} was not confirmed in ${timeoutMs} ms`;
        this.remove(inbox, new TimeoutError(`${fault}: check the broker, or raise timeoutMs`));
      }, timeoutMs);
      this.#unconfirmed.set(inbox, () => {
        clearTimeout(timer);
        this.#unconfirmed.delete(inbox);
        resolve();
      });
    });
  }

  #madeRoom(inbox: Inbox): void {
    if (this.#full.delete(inbox) && this.#full.size === 0) this.#transport?.acknowledgeHeld();
  }
}
