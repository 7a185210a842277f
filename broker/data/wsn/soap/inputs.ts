import {
  DocumentError,
  type Endpoint,
  type Notification,
  NS,
  ownChildren,
  partsOf,
  readEndpoint,
  readNotify,
  readSubscribe,
  readTermination,
  readTopic,
  readTopicExpression,
  type SubscribeRequest,
  type Termination,
  writeTopicExpression,
} from '../../../../topics/documents/index.ts';
import { quote, type XmlElement } from '../../../../wire/xml/index.ts';
import { checkFilter, InvalidXPathError, type XPathFilter } from '../xpath/filter.ts';
import { SoapFault } from './fault.ts';
import type { OperationName } from './operations.ts';

// What each operation's element asks for, as plain data that a thread can hand over. Topics are canonical.

const MAX_NOTIFY_MESSAGES = 4096;
const MAX_REGISTERED_TOPICS = 64;

interface SubscribeInput extends Omit<SubscribeRequest, 'topics' | 'contentFilters'> {
  topics: string[];
  contentFilters: XPathFilter[];
}

interface RegisterInput {
  /** Only if it publishes on demand. */
  publisher: Endpoint | undefined;
  topics: string[];
  termination: Termination | undefined;
}

const nothing = (): undefined => undefined;

export const READERS = {
  Notify: notify,
  Subscribe: subscribe,
  GetCurrentMessage: (element) => readTopic(required(element, 'Topic')),
  Renew: (element) => readTermination(required(element, 'TerminationTime')),
  Unsubscribe: nothing,
  PauseSubscription: nothing,
  ResumeSubscription: nothing,
  CreatePullPoint: nothing,
  GetMessages: maximumNumber,
  DestroyPullPoint: nothing,
  RegisterPublisher: register,
  DestroyRegistration: nothing,
} satisfies Record<OperationName, (element: XmlElement) => unknown>;

export type Input<Name extends OperationName> = ReturnType<(typeof READERS)[Name]>;

function required(element: XmlElement, name: string): XmlElement {
  const part = partsOf(element, name)[name];
  if (!part) throw new DocumentError(`${element.name} has no ${name}: add one`);
  return part;
}

function notify(element: XmlElement): Notification[] {
  if (element.childrenNamed(NS.wsnt, 'NotificationMessage').length <= MAX_NOTIFY_MESSAGES) return readNotify(element);
  throw new DocumentError(`Notify has more than ${MAX_NOTIFY_MESSAGES} messages: send fewer at a time`);
}

function subscribe(element: XmlElement): SubscribeInput {
  const { topics, contentFilters, ...rest } = readSubscribe(element);
  try {
    return {
      ...rest,
      topics: topics.map(({ canonical }) => canonical),
      contentFilters: contentFilters.map(checkFilter),
    };
  } catch (error) {
    if (!(error instanceof InvalidXPathError)) throw error;
    throw new DocumentError(error.message, 'InvalidMessageContentExpressionFault');
  }
}

function maximumNumber(element: XmlElement): number | undefined {
  const text = partsOf(element, 'MaximumNumber').MaximumNumber?.text.trim();
  if (text === undefined) return undefined;
  if (/^\+?\d+$/.test(text)) return Number(text);
  throw new DocumentError(`MaximumNumber is ${quote(text)}: give a whole number, or leave it out`);
}

function register(element: XmlElement): RegisterInput {
  const children = ownChildren(element, ['PublisherReference', 'Topic', 'Demand', 'InitialTerminationTime']);
  const [reference, demand, termination] = ['PublisherReference', 'Demand', 'InitialTerminationTime'].map((name) =>
    element.child(NS.br, name),
  );
  const onDemand = demand !== undefined && isTrue(demand);
  const named = children.filter(({ name }) => name === 'Topic');
  // Extensions are passed over, and that would register the publisher for every topic.
  if (element.child(NS.wsnt, 'Topic')) throw new DocumentError(`Topic is in the wrong namespace: use ${NS.br}`);
  if (named.length > MAX_REGISTERED_TOPICS) {
    throw new DocumentError(`RegisterPublisher has more than ${MAX_REGISTERED_TOPICS} topics: use wildcards`);
  }
  if (onDemand && !reference) {
    throw new DocumentError('a publisher on demand needs a PublisherReference: give the address to subscribe at');
  }
  if (onDemand && named.length === 0) {
    throw new DocumentError('a publisher on demand needs a Topic: name what it offers', 'InvalidTopicExpressionFault');
  }
  return {
    publisher: onDemand && reference ? readEndpoint(reference) : undefined,
    topics: [...new Set(named.map(registeredTopics))],
    termination: termination && readTermination(termination),
  };
}

function registeredTopics(element: XmlElement): string {
  try {
    const topics = readTopicExpression(element);
    // The broker must be able to ask the publisher for them.
    writeTopicExpression('wsnt:TopicExpression', topics);
    return topics.canonical;
  } catch (error) {
    // RegisterPublisher has no fault for an unknown dialect.
    throw error instanceof DocumentError
      ? new SoapFault(error.message, { detail: 'wsnt:InvalidTopicExpressionFault' })
      : error;
  }
}

function isTrue({ name, text }: XmlElement): boolean {
  if (/^(true|1|false|0|)$/.test(text.trim())) return /true|1/.test(text);
  throw new DocumentError(`${name} is ${quote(text)}: give true or false`);
}
