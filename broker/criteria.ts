import { hash } from 'node:crypto';
import { DEFAULT_PRIORITY, Header } from '../topics/extensions.ts';
import { type Lookup, Selector, SelectorError } from '../topics/selector/selector.ts';
import { TopicExpression } from '../topics/topic-expression.ts';
import { readTyped, type Value } from '../topics/typed-properties.ts';
import { TopicNameError } from '../topics/ws-topics.ts';
import { readHeaders } from './headers.ts';
import type { Message } from './message.ts';

/** Roughly what they take once they are compiled. */
const TOKEN_BYTES = 200;
const CHARACTER_BYTES = 16;

/** Equal criteria are one object, so that they are compiled and evaluated once, however many subscriptions have them. */
const compiled = new Map<string, WeakRef<Criteria>>();
const collected = new FinalizationRegistry<string>((key) => {
  if (!compiled.get(key)?.deref()) compiled.delete(key);
});

/** What narrows a subscription beyond its filter. */
export class Criteria {
  /** For tables and records. */
  readonly text: string;
  /** Short enough to travel with each message. */
  readonly digest: string;

  private constructor(
    readonly selector: Selector | undefined,
    readonly topics: TopicExpression | undefined,
  ) {
    this.text = new URLSearchParams({ selector: selector?.text ?? '', topics: topics?.canonical ?? '' }).toString();
    this.digest = hash('sha256', this.text, 'base64url').slice(0, 16);
  }

  /** Undefined if both are blank. Throws an error that `isFault` knows, if either is not valid. */
  static of(selector = '', topics = ''): Criteria | undefined {
    if (selector.trim() === '' && topics === '') return undefined;
    const key = JSON.stringify([selector.trim(), topics]);
    const known = compiled.get(key)?.deref();
    if (known) return known;
    const criteria = new Criteria(
      selector.trim() === '' ? undefined : new Selector(selector.trim()),
      topics === '' ? undefined : TopicExpression.fromCanonical(topics),
    );
    compiled.set(key, new WeakRef(criteria));
    collected.register(criteria, key);
    return criteria;
  }

  static fromText(text: string): Criteria | undefined {
    const fields = new URLSearchParams(text);
    return Criteria.of(fields.get('selector') ?? '', fields.get('topics') ?? '');
  }

  static isFault(error: unknown): error is Error {
    return error instanceof SelectorError || error instanceof TopicNameError;
  }

  /** An estimate. */
  get memoryBytes(): number {
    return (this.selector?.tokens ?? 0) * TOKEN_BYTES + this.text.length * CHARACTER_BYTES;
  }

  /** For one subscription. For many, there are `topicJudge` and `selectorJudge`. */
  admits(message: Message): boolean {
    return this.topics?.matches(message.topic) !== false && this.selector?.selects(lookupOf(message)) !== false;
  }
}

/** Whether a subscription's criteria let one topic or message pass. */
export type Judge = (criteria: Criteria | undefined) => boolean;

export function topicJudge(topic: string): Judge {
  return judgeOnce(({ topics }) => topics?.matches(topic) !== false);
}

/** The message's headers are read only if a selector asks for them. */
export function selectorJudge(message: Message): Judge {
  let lookup: Lookup | undefined;
  return judgeOnce(({ selector }) => {
    if (!selector) return true;
    lookup ??= lookupOf(message);
    return selector.selects(lookup);
  });
}

function judgeOnce(test: (criteria: Criteria) => boolean): Judge {
  let verdicts: Map<Criteria, boolean> | undefined;
  return (criteria) => {
    if (!criteria) return true;
    verdicts ??= new Map();
    const verdict = verdicts.get(criteria) ?? test(criteria);
    verdicts.set(criteria, verdict);
    return verdict;
  };
}

/** A message as selectors see it. */
function lookupOf(message: Message): Lookup {
  const { correlationId, userProperties = [] } = readHeaders(message);
  const values = readTyped(userProperties);
  const whole = (name: string): Value | undefined => {
    const text = String(values.get(name));
    return /^\d{1,18}$/.test(text) ? BigInt(text) : undefined;
  };
  const headers = new Map<string, Value | undefined>([
    ['JMSDeliveryMode', message.qos > 0 ? 'PERSISTENT' : 'NON_PERSISTENT'],
    ['JMSCorrelationID', correlationId],
    [Header.priority, whole(Header.priority) ?? BigInt(DEFAULT_PRIORITY)],
    [Header.timestamp, whole(Header.timestamp)],
    [Header.expiration, whole(Header.expiration)],
    [Header.deliveryTime, whole(Header.deliveryTime)],
  ]);
  return (identifier) => (headers.has(identifier) ? headers : values).get(identifier);
}

/** A group's name. Members that ask for different messages are in different groups; no client's name has a `#`. */
export function shareOf(filter: string, criteria: Criteria | undefined): string {
  return criteria ? filter.replace(/^\$share\/[^/]+/, `$&#${criteria.digest}`) : filter;
}

export function filterOfShare(share: string): string {
  return share.replace(/^\$share\/[^/]+\//, '');
}
