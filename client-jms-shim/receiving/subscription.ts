import { nanoid } from 'nanoid';
import { Extension, MAX_IN_FLIGHT, MAX_LOAN_BYTES, MAX_LOANS } from '../../topics/extensions.ts';
import { isOrdered } from '../../topics/ordered.ts';
import { Selector, SelectorError } from '../../topics/selector/selector.ts';
import { wholeInRange } from '../checks.ts';
import { IllegalStateError, InvalidDestinationError, InvalidSelectorError, UnsupportedError } from '../errors.ts';
import { digestOf, type Identity, isName, NAME_RULE } from '../identity.ts';
import type { Greeting, Transport, UserProperties } from '../mqtt/transport.ts';
import { TopicSet, type Topics } from '../topic-set.ts';
import { type AcknowledgeMode, isAutomatic } from './handout.ts';

export interface SharedConsumerOptions {
  /** A JMS message selector, which the broker evaluates. */
  selector?: string;
  /** How many persistent messages the broker may send ahead of their acknowledgements. */
  prefetch?: number;
  /** Aborts the creation of the consumer. */
  signal?: AbortSignal;
}

export interface ConsumerOptions extends SharedConsumerOptions {
  /** Leaves out the messages of this connection or, for a durable subscription, of its client id. */
  noLocal?: boolean;
}

export const SHARED_CONSUMER_OPTIONS = ['selector', 'prefetch', 'signal'] as const;
export const CONSUMER_OPTIONS = [...SHARED_CONSUMER_OPTIONS, 'noLocal'] as const;

/** What the application has asked for. `endsAtMs` is a time since 1970. */
export type ConsumerRequest = ConsumerOptions & { topics: Topics; endsAtMs?: number } & (
    | { durable: false; shared: false; name?: undefined }
    | { durable: boolean; shared: boolean; name: string }
  );

// The largest windows are a broker's own limits. A shared consumer takes little, to leave work for the others.
const UNSHARED_WINDOW = { automatic: 256, batched: MAX_IN_FLIGHT, most: MAX_IN_FLIGHT, bytes: Infinity };
const SHARED_WINDOW = { automatic: 8, batched: 64, most: MAX_LOANS, bytes: MAX_LOAN_BYTES };

/** A JMS subscription in MQTT's terms. */
export class Subscription {
  readonly topics: TopicSet;
  readonly name: string | undefined;
  readonly durable: boolean;
  readonly shared: boolean;
  readonly selector: string | undefined;
  readonly endsAtMs: number | undefined;
  /** A digest of what it selects. A broker replaces a durable subscription whose purpose has changed. */
  readonly purpose: string;
  /** The most that the broker sends ahead of acknowledgements. */
  readonly window: { messages: number; bytes: number };
  readonly greeting: Greeting;
  /** For a shared durable subscription, the session that keeps its group alive while no consumer runs. */
  readonly anchor: Greeting | undefined;
  readonly #filters: readonly string[];
  /** The user properties of SUBSCRIBE. */
  readonly #criteria: UserProperties = {};

  constructor(request: ConsumerRequest, identity: Identity, mode: AcknowledgeMode) {
    const { name, durable, shared, noLocal } = request;
    if (durable || shared) checkName(name);
    if (durable && !shared && identity.clientId === undefined) {
      throw new IllegalStateError(`the durable subscription "${name}" needs a client id: connect with clientId`);
    }
    this.topics = TopicSet.from(request.topics);
    // A member would drop what the group gives it, though other members might want that.
    if (shared && this.topics.narrowings.length > 0) {
      throw new InvalidDestinationError(
        `a shared subscription cannot have the topics ${this.topics}: give one expression`,
      );
    }
    this.endsAtMs = request.endsAtMs;
    this.name = name;
    this.durable = durable;
    this.shared = shared;
    this.selector = checkSelector(request.selector ?? '');

    const sizes = shared ? SHARED_WINDOW : UNSHARED_WINDOW;
    const { prefetch = isAutomatic(mode) ? sizes.automatic : sizes.batched } = request;
    this.window = { messages: wholeInRange('prefetch', prefetch, 1, sizes.most), bytes: sizes.bytes };

    const { filters, cover, exact, canonical } = this.topics.expression;
    const notLocal = noLocal ? identity.selectorAgainst(durable ? 'client' : 'connection') : undefined;
    const selector =
      this.selector && notLocal ? checkSelector(`(${this.selector}) AND ${notLocal}`) : (this.selector ?? notLocal);
    if (selector) this.#criteria[Extension.selector] = selector;
    if (!exact || (shared && filters.length > 1)) this.#criteria[Extension.topics] = canonical;
    const narrowings = this.topics.narrowings.map((expression) => expression.canonical);
    this.purpose = digestOf([canonical, selector ?? '', ...narrowings].join('\n'));

    const lasting = (clientId: string, receiveMaximum: number): Greeting => {
      const userProperties = { [Extension.deliveryCounts]: 'true', [Extension.purpose]: this.purpose };
      return { clientId, persistent: true, receiveMaximum, userProperties };
    };
    const passing = {
      // The id stays the same, so that a reconnection replaces what the broker still holds open.
      clientId: `skerry-${nanoid(16)}`,
      receiveMaximum: prefetch,
      userProperties: { [Extension.deliveryCounts]: 'true' },
    };
    const [sessionId, anchorId] = clientIdsOf(name ?? '', identity);
    const group = identity.qualify(durable ? 'jms-shared-durable' : 'jms-shared', name ?? '');
    this.#filters = shared ? [`$share/${group}/${cover}`] : filters;
    this.greeting = durable && !shared ? lasting(sessionId, prefetch) : passing;
    this.anchor = durable && shared ? lasting(anchorId, 1) : undefined;
  }

  /** Throws unless the broker can honour all of it. */
  checkSupport({ isSkerry }: Pick<Transport, 'isSkerry'>): void {
    if (isSkerry) return;
    if (isOrdered(this.topics.expression.cover)) throw new UnsupportedError('ordered topics');
    if (this.anchor) throw new UnsupportedError('shared durable subscriptions');
    if (this.#criteria[Extension.selector]) throw new UnsupportedError('selectors or noLocal');
    if (this.#criteria[Extension.topics]) throw new UnsupportedError(`filter for the topics ${this.topics}`);
  }

  /** Whether a topic that the broker has let through is wanted. */
  admits(mqttTopic: string): boolean {
    return this.topics.narrowings.every((expression) => expression.matches(mqttTopic));
  }

  async subscribeOn(transport: Transport): Promise<void> {
    this.checkSupport(transport);
    await transport.subscribe(this.#filters, this.#criteria);
  }

  toString(): string {
    return this.name === undefined ? `the subscription to ${this.topics}` : `the subscription "${this.name}"`;
  }
}

/** The greetings that end the durable subscription of this name, and the shared durable one. */
export function endingsOf(name: string, identity: Identity): Greeting[] {
  checkName(name);
  const [sessionId, anchorId] = clientIdsOf(name, identity);
  // Each cluster where a consumer has run has an anchor. An unshared subscription of this name elsewhere is another's.
  const anchors = { clientId: anchorId, userProperties: { [Extension.endEverywhere]: 'true' } };
  const session = { clientId: sessionId, userProperties: { [Extension.endEverywhere]: 'false' } };
  return identity.clientId === undefined ? [anchors] : [session, anchors];
}

function clientIdsOf(name: string, identity: Identity): [session: string, anchor: string] {
  return [identity.qualify('jms-durable', name), identity.qualify('jms-anchor', name)];
}

function checkName(name: unknown): void {
  if (!isName(name)) throw new InvalidDestinationError(`the name of the subscription is not valid: ${NAME_RULE}`);
}

/** Undefined for one that selects everything. */
export function checkSelector(text: string): string | undefined {
  if (typeof text !== 'string' || /[\0\p{Cs}]/u.test(text)) {
    throw new InvalidSelectorError('the selector is not text: give a string of valid Unicode with no null character');
  }
  try {
    return new Selector(text).text.trim() || undefined;
  } catch (error) {
    throw error instanceof SelectorError ? new InvalidSelectorError(error.message) : error;
  }
}
