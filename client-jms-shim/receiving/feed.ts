import { Extension } from '../../topics/extensions.ts';
import { LONGEST_TIMER_MS } from '../checks.ts';
import { Condition } from '../condition.ts';
import { type SkerryError, SubscriptionLostError, TakenOverError } from '../errors.ts';
import type { Line, LineUser } from '../mqtt/line.ts';
import type { Incoming } from '../mqtt/publication.ts';
import type { Switchboard } from '../mqtt/switchboard.ts';
import type { Farewell, Greeting, Transport } from '../mqtt/transport.ts';
import { SESSION_TAKEN_OVER } from '../reasons.ts';
import { Accounts } from './accounts.ts';
import { Anchor } from './anchor.ts';
import type { Delivery } from './delivery.ts';
import { Inbox } from './inbox.ts';
import type { Subscription } from './subscription.ts';

/** How long a closing consumer waits for its anchor, or to be rid of acknowledgements that a lost connection kept back. */
const ARREARS_MS = 2000;

/** One consumer's messages, on an MQTT connection of their own. Each is unread, then held, then acknowledged. */
export class Feed implements LineUser {
  readonly subscription: Subscription;
  readonly greeting: Greeting;
  readonly changes = new Condition();
  /** It gives out no more messages. */
  stopped = false;
  /** Why it has stopped, unless its user stopped it. */
  failure: SkerryError | undefined;
  /** Set once it has begun to give up its connection. */
  ending: Promise<void> | undefined;
  readonly #board: Switchboard;
  readonly #line: Line;
  readonly #anchor: Anchor | undefined;
  readonly #onEnd: () => void;
  readonly #accounts: Accounts;
  readonly #inbox = new Inbox();
  readonly #held = new Set<Delivery>();
  #heldBytes = 0;
  #transport: Transport | undefined;
  #established = false;
  /** A slow consumer hovers at its limit, so that is said once until it has caught up. */
  #reportedSlow = false;

  constructor(subscription: Subscription, dupsOk: boolean, board: Switchboard, onEnd: () => void) {
    this.subscription = subscription;
    this.greeting = subscription.greeting;
    this.#board = board;
    this.#line = board.add(this);
    this.#anchor =
      subscription.anchor &&
      new Anchor(subscription.anchor, subscription, board, {
        onStray: (message) => this.#arrive(message),
        onLoss: () => this.#reportLoss(),
        onFailure: (error) => this.fail(error),
      });
    this.#onEnd = onEnd;
    this.#accounts = new Accounts(dupsOk, subscription.window.messages, () => this.changes.notify());
  }

  get hasUnread(): boolean {
    return !this.#inbox.empty;
  }

  /** Whether the application holds all that it may without acknowledging. */
  get windowFull(): boolean {
    const { messages, bytes } = this.subscription.window;
    return this.#held.size >= messages || this.#heldBytes >= Math.min(bytes, this.#board.settings.unacknowledgedBytes);
  }

  async open(signal?: AbortSignal): Promise<void> {
    const openInTime = (line: Line): Promise<void> => this.#board.open(line, String(this.subscription), signal);
    try {
      if (!this.stopped) await this.#anchor?.set(openInTime);
      await openInTime(this.#line);
      this.#established = true;
      if (this.subscription.endsAtMs !== undefined) void this.#stopAt(this.subscription.endsAtMs);
    } catch (error) {
      await this.end();
      throw this.failure ?? error;
    }
  }

  /** The next message that has not expired. It is held until `acknowledge` or `putBack`. */
  take(): Delivery | undefined {
    let delivery = this.#inbox.take();
    for (; delivery && delivery.expiresAtMs <= performance.now(); delivery = this.#inbox.take()) {
      this.#accounts.acknowledge(delivery);
    }
    if (delivery) {
      delivery.count++;
      this.#held.add(delivery);
      this.#heldBytes += delivery.bytes;
    }
    this.#regulate();
    return delivery;
  }

  acknowledge(delivery: Delivery): void {
    this.#accounts.acknowledge(delivery);
    this.#release(delivery);
  }

  putBack(delivery: Delivery): void {
    this.#offer(delivery);
    this.#release(delivery);
  }

  /** Whether the broker has taken a message back, and gives it out again whatever this consumer says. */
  hasForfeited(delivery: Delivery): boolean {
    const { shared, durable } = this.subscription;
    return this.#accounts.isStranded(delivery) && (shared || (durable && this.ending !== undefined));
  }

  /** The connection stays for as long as held messages can be acknowledged on it, as JMS allows after a close. */
  stop(): void {
    this.stopped = true;
    this.#sift();
    const { shared, durable } = this.subscription;
    if (this.#held.size === 0 || !(shared || durable)) void this.end();
  }

  /** What is not acknowledged by now stays with the broker. */
  end(failure?: SkerryError): Promise<void> {
    if (!this.stopped) this.failure = failure;
    this.stopped = true;
    this.ending ??= this.#disconnect(failure ? 0 : ARREARS_MS);
    this.#sift();
    return this.ending;
  }

  async attach(transport: Transport): Promise<void> {
    this.#transport = transport;
    this.#accounts.attach(transport);
    if (this.#established && this.greeting.persistent && !transport.sessionPresent) this.#reportLoss();
    this.#regulate();
    transport.intake.begin((message) => this.#arrive(message));
    if (this.#established && !this.stopped && this.#anchor) await this.#anchor.renew();
    await this.subscription.subscribeOn(transport);
  }

  detach(transport: Transport): SkerryError | undefined {
    this.#transport = undefined;
    this.#accounts.detach();
    this.#sift();
    if (!this.greeting.persistent || transport.farewellCode !== SESSION_TAKEN_OVER) return undefined;
    const fault = `another connection has taken over or unsubscribed ${this.subscription}, so its consumer has closed`;
    return new TakenOverError(`${fault}: run one at a time, or use a shared durable subscription`);
  }

  fail(error: SkerryError): void {
    if (!this.stopped) this.#board.settings.onError(error);
    void this.end(error);
  }

  farewell(): Farewell {
    return { userProperties: { [Extension.given]: this.#accounts.given } };
  }

  #arrive(message: Incoming): void {
    const delivery = this.#accounts.admit(message);
    if (!delivery) return;
    if (this.subscription.admits(message.topic)) this.#offer(delivery);
    else this.#accounts.acknowledge(delivery);
    this.changes.notify();
  }

  #offer(delivery: Delivery): void {
    if (this.stopped || this.hasForfeited(delivery)) this.#accounts.forget(delivery);
    else this.#inbox.put(delivery);
    this.#regulate();
  }

  /** Drops the unread messages that are no longer this consumer's to give out. */
  #sift(): void {
    for (const delivery of this.#inbox.takeAll()) this.#offer(delivery);
    this.changes.notify();
  }

  #release(delivery: Delivery): void {
    this.#held.delete(delivery);
    this.#heldBytes -= delivery.bytes;
    if (this.stopped && this.#held.size === 0) void this.end();
    this.changes.notify();
  }

  #regulate(): void {
    const { receiveBufferBytes, onStatus } = this.#board.settings;
    const full = this.#inbox.bytes >= receiveBufferBytes;
    this.#transport?.intake.pause(full);
    if (full && !this.#reportedSlow) onStatus({ type: 'slow-consumer', topics: this.subscription.topics });
    this.#reportedSlow = full || (this.#reportedSlow && this.hasUnread);
  }

  async #stopAt(timeMs: number): Promise<void> {
    // The first wait is never empty, so that the consumer is handed out before it closes.
    do
      await this.changes.until(() => this.stopped, {
        timeoutMs: Math.min(Math.max(timeMs - Date.now(), 1), LONGEST_TIMER_MS),
      });
    while (!this.stopped && Date.now() < timeMs);
    if (!this.stopped) this.stop();
  }

  async #disconnect(graceMs: number): Promise<void> {
    this.#accounts.flush();
    const timeoutMs = this.greeting.persistent ? graceMs : 0;
    await this.changes.until(() => !this.#accounts.inArrears, { timeoutMs });
    const closed = [this.#line.close(), this.#anchor?.close(graceMs)];
    this.#accounts.detach();
    await Promise.all(closed);
    this.#onEnd();
  }

  #reportLoss(): void {
    const { onError, onStatus } = this.#board.settings;
    const fault = `the broker no longer had ${this.subscription}, so the messages that were waiting for it are lost`;
    const error = new SubscriptionLostError(`${fault}: it has been made anew; the broker's log has the cause`);
    onStatus({ type: 'subscription-lost', name: this.subscription.name as string, error });
    onError(error);
  }
}
