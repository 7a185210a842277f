import {
  type Bindings,
  declarations,
  type Markup,
  type QName,
  quote,
  textNode,
  type XmlElement,
  xml,
} from '../../wire/xml/index.ts';
import type { TopicExpression } from '../topic-expression.ts';
import { DocumentError, describe } from './document-error.ts';
import { type Endpoint, readEndpoint, writeEndpoint } from './endpoint.ts';
import { declare, NS } from './namespaces.ts';
import { expectContent, partsOf } from './structure.ts';
import { readTermination, type Termination, writeTermination } from './termination.ts';
import { readTopicExpression, writeTopicExpression } from './topic-element.ts';

const XPATH_DIALECT = 'http://www.w3.org/TR/1999/REC-xpath-19991116';
const MAX_FILTERS = 16;

/** An XPath 1.0 expression, not yet checked, with the prefixes that it uses. */
export interface ContentFilter {
  expression: string;
  namespaces: Bindings;
}

/** A message must pass every filter, so with none at all, every message passes. */
export interface SubscribeRequest {
  consumer: Endpoint;
  topics: readonly TopicExpression[];
  contentFilters: readonly ContentFilter[];
  /** A JMS message selector, not yet checked. */
  selector?: string;
  useRaw: boolean;
  /** Undefined leaves it to the producer. */
  termination?: Termination;
}

type Filters = Pick<SubscribeRequest, 'topics' | 'contentFilters' | 'selector'>;

/** Reads a wsnt:Subscribe, bare or in an Envelope. */
export function readSubscribe(document: XmlElement): SubscribeRequest {
  const subscribe = expectContent(document, 'Subscribe');
  const parts = partsOf(subscribe, 'ConsumerReference', 'Filter', 'InitialTerminationTime', 'SubscriptionPolicy');
  if (!parts.ConsumerReference) {
    throw new DocumentError('Subscribe has no ConsumerReference: add one with the address that is to be notified');
  }
  return {
    consumer: readEndpoint(parts.ConsumerReference),
    ...readFilters(parts.Filter?.children ?? []),
    useRaw: readPolicies(parts.SubscriptionPolicy?.children ?? []),
    termination: parts.InitialTerminationTime && readTermination(parts.InitialTerminationTime),
  };
}

/** A standalone wsnt:Subscribe. */
export function writeSubscribe(request: Partial<SubscribeRequest> & { consumer: Endpoint }): Markup {
  const { consumer, topics = [], contentFilters = [], selector, useRaw, termination } = request;
  const filters = [
    ...topics.map((expression) => writeTopicExpression('wsnt:TopicExpression', expression)),
    ...contentFilters.map(writeContentFilter),
    ...(selector ? [xml`<sk:Selector${declare('sk')}>${textNode(selector)}</sk:Selector>`] : []),
  ];
  return xml`
    <wsnt:Subscribe${declare('wsnt')}>
      ${writeEndpoint('wsnt:ConsumerReference', consumer)}
      ${filters.length > 0 ? xml`<wsnt:Filter>${filters}</wsnt:Filter>` : undefined}
      ${termination && writeTermination('wsnt:InitialTerminationTime', termination)}
      ${useRaw ? xml`<wsnt:SubscriptionPolicy><wsnt:UseRaw/></wsnt:SubscriptionPolicy>` : undefined}
    </wsnt:Subscribe>`;
}

function readFilters(filters: XmlElement[]): Filters {
  if (filters.length > MAX_FILTERS) throw new DocumentError(`Filter has more than ${MAX_FILTERS} parts: combine them`);
  const topics: TopicExpression[] = [];
  const contentFilters: ContentFilter[] = [];
  const selectors: string[] = [];
  const unknown: XmlElement[] = [];
  for (const filter of filters) {
    if (filter.is(NS.wsnt, 'TopicExpression')) topics.push(readTopicExpression(filter));
    else if (filter.is(NS.wsnt, 'MessageContent')) contentFilters.push(readContentFilter(filter));
    else if (filter.is(NS.sk, 'Selector')) selectors.push(filter.text.trim());
    else if (filter.is(NS.wsnt, 'ProducerProperties')) {
      const message = 'there are no producer properties to filter on: leave out ProducerProperties';
      throw new DocumentError(message, 'InvalidProducerPropertiesExpressionFault');
    } else unknown.push(filter);
  }
  if (unknown[0]) {
    const message = `the filter ${describe(unknown[0])} is unknown: use TopicExpression or MessageContent in ${NS.wsnt}`;
    throw new DocumentError(message, 'InvalidFilterFault', unknown.map(nameOf));
  }
  if (selectors.length > 1) throw new DocumentError('Filter has more than one Selector: join them with AND');
  return { topics, contentFilters, selector: selectors[0] || undefined };
}

function readContentFilter(filter: XmlElement): ContentFilter {
  const dialect = filter.attribute('Dialect')?.trim() || XPATH_DIALECT;
  const expression = filter.text.trim();
  if (dialect === XPATH_DIALECT && expression !== '') return { expression, namespaces: filter.bindingsFor(expression) };
  const fault = dialect === XPATH_DIALECT ? 'is empty' : `has the unknown dialect ${quote(dialect)}`;
  const message = `MessageContent ${fault}: give an XPath 1.0 expression, with the Dialect ${XPATH_DIALECT}`;
  throw new DocumentError(message, 'InvalidMessageContentExpressionFault');
}

function writeContentFilter({ expression, namespaces }: ContentFilter): Markup {
  // The expression may have its own use for the prefix that we would give the element.
  let prefix = 'wsnt';
  while (Object.hasOwn(namespaces, prefix) && namespaces[prefix] !== NS.wsnt) prefix += '_';
  const bindings = declarations(prefix === 'wsnt' ? namespaces : { ...namespaces, [prefix]: NS.wsnt });
  return xml`<${prefix}:MessageContent Dialect="${XPATH_DIALECT}"${bindings}>${textNode(expression)}</${prefix}:MessageContent>`;
}

/** Whether they ask for raw notifications. */
function readPolicies(policies: XmlElement[]): boolean {
  const unknown = policies.filter((policy) => !policy.is(NS.wsnt, 'UseRaw'));
  if (!unknown[0]) return policies.length > 0;
  const message = `the policy ${describe(unknown[0])} is unknown: ask only for UseRaw in ${NS.wsnt}`;
  throw new DocumentError(message, 'UnrecognizedPolicyRequestFault', unknown.slice(0, MAX_FILTERS).map(nameOf));
}

function nameOf({ namespace, name }: QName): QName {
  return { namespace, name };
}
