import type { Criteria } from '../../../criteria.ts';
import { type Letter, Mailbox, SMALL_LETTER_BYTES } from '../../mailbox.ts';
import { diskTrouble } from '../disk.ts';
import { withSubscription } from '../messages.ts';
import { originOf } from '../soap/client.ts';
import { Routine } from '../work/routine.ts';
import type { PullPoint } from './pull-point.ts';
import { MAX_BATCH, Pusher, type Pushing } from './pusher.ts';
import { ABANDONED_DAYS, Resource, type State } from './resource.ts';
import { Sieve, type Sieving } from './sieve.ts';

const MAX_BATCH_BYTES = 256 * 2 ** 10;

interface SubscriptionState extends State, Pushing, Sieving {
  /** The id of the consumer, if that is a pull point of this broker. */
  pullPoint?: string;
  paused?: boolean;
}

/** Takes what its mailbox gets to its consumer, in order. */
export class Subscription extends Resource<SubscriptionState> {
  readonly #sieve = new Sieve(this.parts, this.path, this.state);
  readonly #pusher = new Pusher(this.parts, this.state);
  readonly #routine: Routine = new Routine(this.parts.context.clock, this.parts.turns, {
    step: (signal) => this.#step(signal),
    failed: (reason) => this.#failed(reason),
  });
  readonly #mailbox = Mailbox.open(this.parts.context, this.parts.data, this.path, this.state.user, {
    arrived: () => this.#routine.wake(),
    lost: () => this.end('it was lost'),
  });
  readonly #hurry = (): void => this.#routine.hurry();

  /** False if the broker has no room for the filters. */
  select(filters: readonly string[], criteria: Criteria | undefined): boolean {
    return this.#mailbox.subscribe(filters, criteria);
  }

  /** The subscriber has shown itself, so its consumer may be back too. */
  change(changes: Pick<SubscriptionState, 'paused' | 'endsAtMs'>): void {
    Object.assign(this.state, changes);
    this.save();
    this.#routine.hurry();
  }

  override start(): void {
    this.parts.data.routing.whenReady(() => this.#routine.start());
  }

  override review(): void {
    if (this.state.pullPoint !== undefined && !this.#pullPoint) this.end('its pull point is gone');
    else if (this.failingDays >= ABANDONED_DAYS) this.abandon(`its consumer has failed for ${ABANDONED_DAYS} days`);
    else super.review();
  }

  override tick(): void {
    if (this.#mailbox.stalled) this.#mailbox.rest();
  }

  override stop(): Promise<void> {
    return this.#routine.stop();
  }

  protected override release(cause: string): void {
    this.#routine.cancel();
    this.#pullPoint?.awaitingRoom.delete(this.#hurry);
    this.#mailbox.end(cause);
  }

  get #pullPoint(): PullPoint | undefined {
    const { pullPoint } = this.state;
    return pullPoint === undefined ? undefined : this.parts.resources.find('pullpoints', pullPoint);
  }

  async #step(signal: AbortSignal): Promise<boolean> {
    const { budgets, data, turns } = this.parts;
    if (data.routing.twin) return false;
    const failing = this.state.failingSinceS !== undefined;
    // A consumer that fails is tried with one message. A pull point that was full can take a batch.
    const sizes = this.#peek(failing && !this.#pullPoint ? 1 : MAX_BATCH).map(({ message }) => message.bytes);
    if (sizes.length === 0) {
      this.#succeeded();
      this.#pusher.caughtUp();
      return false;
    }
    // Only the sizes are kept meanwhile, so that a subscription that waits holds no letters.
    const deliver = (): Promise<void> => this.#deliver(this.#peek(sizes.length), signal);
    const bytes = sizes.reduce((sum, size) => sum + size);
    if (bytes <= SMALL_LETTER_BYTES) await deliver();
    else await budgets[failing ? 'failing' : 'healthy'].spend(bytes, () => turns.take().then(deliver));
    return true;
  }

  #peek(count: number): Letter[] {
    this.review();
    return this.ended || this.state.paused ? [] : this.#mailbox.peek(count, MAX_BATCH_BYTES);
  }

  async #deliver(letters: Letter[], signal: AbortSignal): Promise<void> {
    const passing = await this.#sieve.sift(letters, signal);
    this.#mailbox.settle(letters.filter((letter) => !passing.includes(letter)));
    if (passing.length === 0 || this.ended || this.state.paused) return;
    if (this.state.pullPoint === undefined) this.#settle(await this.#pusher.push(passing, this.reference, signal));
    else await this.#move(passing);
  }

  /** Into the pull point and out of the mailbox in one transaction, so that a crash neither loses nor doubles. */
  async #move(letters: Letter[]): Promise<void> {
    const { store } = this.parts.context;
    const pullPoint = this.#pullPoint;
    if (!pullPoint) return;
    if (store.congested) return store.synced();
    const messages = letters.map(({ message }) => withSubscription(message, this.reference));
    if (pullPoint.put(messages, true)) return this.#settle(letters);
    pullPoint.awaitingRoom.add(this.#hurry);
    throw new Error(diskTrouble(store) ?? 'its pull point is full: fetch the messages from there');
  }

  #settle(letters: Letter[]): void {
    if (letters.length === 0) return;
    this.#mailbox.settle(letters);
    this.#succeeded();
  }

  #succeeded(): void {
    this.setFailure(undefined);
    this.#routine.succeeded();
  }

  #failed(reason: string): void {
    const { pullPoint, consumer } = this.state;
    this.setFailure(reason);
    this.#mailbox.rest();
    this.parts.warnings.warn(
      pullPoint ?? originOf(consumer),
      `${this.path} keeps its messages and tries again: ${reason}`,
    );
  }
}
