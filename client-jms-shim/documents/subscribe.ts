import * as documents from '../../topics/documents/index.ts';
import { checkOptions } from '../checks.ts';
import { InvalidDocumentError, InvalidSelectorError } from '../errors.ts';
import { type ConsumerRequest, checkSelector } from '../receiving/subscription.ts';
import { TopicSet, type Topics } from '../topic-set.ts';
import { readDocument, type WriteOptions, writeDocument, type XmlDocument } from './document.ts';
import type { EndpointReference } from './notify.ts';

/** An XPath 1.0 expression, with the prefixes that it uses. */
export type ContentFilter = documents.ContentFilter;

/** What a wsnt:Subscribe asks for. */
export interface SubscribeFields {
  /** Who is to be notified. A string is its address. */
  consumer: string | EndpointReference;
  /** By default, all. */
  topics?: Topics;
  /** A JMS message selector, which only Skerry's door understands. */
  selector?: string;
  contentFilters?: readonly ContentFilter[];
  useRaw?: boolean;
  /** A time, a duration such as `PT10M`, or `never`. By default, the producer chooses. */
  termination?: Date | string;
}

/** What has been read has one form of each field. */
export interface SubscribeRequest extends SubscribeFields {
  consumer: EndpointReference;
  /** Those that all of the document's expressions select. */
  topics: TopicSet;
  contentFilters: readonly ContentFilter[];
  useRaw: boolean;
  /** A duration counts from the reading. */
  termination?: Date | 'never';
}

export function readSubscribe(document: XmlDocument): SubscribeRequest {
  const { topics, selector = '', termination, ...rest } = readDocument(document, documents.readSubscribe);
  const endsAtMs = termination && documents.resolveTermination(termination, Date.now());
  return {
    ...rest,
    topics: TopicSet.commonTo(topics),
    selector: checkSelector(selector),
    termination: endsAtMs === undefined ? undefined : endsAtMs === Infinity ? 'never' : new Date(endsAtMs),
  };
}

export function writeSubscribe(fields: SubscribeFields, options: WriteOptions = {}): string {
  checkOptions('a Subscribe', fields, ['consumer', 'topics', 'selector', 'contentFilters', 'useRaw', 'termination']);
  const { topics, selector = '', contentFilters, useRaw, termination } = fields;
  const consumer = typeof fields.consumer === 'string' ? { address: fields.consumer } : fields.consumer;
  if (!consumer?.address) throw new TypeError('a Subscribe has no consumer: give the address that is to be notified');
  const set = topics === undefined ? undefined : TopicSet.from(topics);
  const request = {
    consumer,
    // No filter says "every topic" to any producer, while `//.` is not in the grammar of WS-Topics.
    topics: set && [set.expression, ...set.narrowings].filter(({ canonical }) => canonical !== '#'),
    selector: checkSelector(selector),
    contentFilters,
    useRaw,
    termination: termination === undefined ? undefined : terminationOf(termination),
  };
  return writeDocument('writeSubscribe', options, () => documents.writeSubscribe(request));
}

/** What a consumer of the library takes from a wsnt:Subscribe. */
export function consumerRequestOf(document: XmlDocument): Pick<ConsumerRequest, 'topics' | 'selector' | 'endsAtMs'> {
  const { topics, selector, contentFilters, termination } = readSubscribe(document);
  if (contentFilters.length > 0) {
    const cure = 'filter by properties in an sk:Selector, or post the Subscribe to the WS-Notification door';
    throw new InvalidSelectorError(`a consumer cannot apply the XPath filter in MessageContent: ${cure}`);
  }
  if (!(termination instanceof Date)) return { topics, selector };
  if (termination.getTime() > Date.now()) return { topics, selector, endsAtMs: termination.getTime() };
  const fault = `the InitialTerminationTime, ${termination.toISOString()}, has passed`;
  throw new InvalidDocumentError(`${fault}: give a later one, or a duration such as PT10M`);
}

function terminationOf(given: Date | string): documents.Termination {
  if (given === 'never') return { kind: 'never' };
  const termination = documents.parseTermination(given instanceof Date ? String(given.toJSON()) : given);
  if (termination) return termination;
  throw new RangeError(`termination is ${given}: give a Date, a duration such as 'PT10M', or 'never'`);
}
