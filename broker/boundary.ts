import type { Interest } from './interest.ts';
import type { Message } from './message.ts';

// Where the data module and the routing module meet. Only interest and messages cross.

/**
 * What became of a publish. `stored` must not be acknowledged until the store has synced. `deferred` and `refused`
 * have reached nobody, and the first should be tried again in a moment.
 */
export type Outcome = 'unwanted' | 'sent' | 'stored' | 'deferred' | 'refused';

/** The routing module, as the data module sees it. */
export interface Routing {
  /** False while a starting broker lacks its tables. Publishes and subscriptions wait for it. */
  readonly ready: boolean;
  whenReady(action: () => void): void;
  /** Says how much this broker's clients want a filter, if at all. */
  setInterest(filter: string, interest: Interest | undefined): void;
  /** Runs once every reachable broker knows the interest that is set now. */
  whenKnown(action: () => void): void;
  /** Adds a message to this turn's batch for other brokers. */
  publish(message: Message): Outcome;
}

/** The data module, as the routing module sees it. */
export interface Delivery {
  /**
   * A batch from another broker. What it adds to queues joins the store's open transaction.
   * Gives the count that it took, which is all of them unless the rest `mayWait` for the disk.
   */
  deliver(messages: Buffer, mayWait: boolean): number;
  /** Messages were given up for subscriptions with this hold or a shorter one: to these filters, or else to any. */
  holdRanOut(holdS: number, filters: string[] | undefined): void;
}
