// WS-Topics concrete names and MQTT topics, with a = urn:a and b = http://b/ns:
//
//   plant/line1    <->  plant/line1
//   a:plant/line1  <->  {urn:a}/plant/line1
//   a:plant/b:fan  <->  {urn:a}/plant/{http:%2F%2Fb%2Fns}fan
//
// The root's namespace has a level of its own, so that one MQTT filter selects a whole namespace. Every other step is
// exactly one level, so that "+" selects the children of a topic whatever their namespaces.

import { quote } from '../wire/quote.ts';
import { isOrdered } from './ordered.ts';

/** Namespace URIs by prefix. */
export type Namespaces = Readonly<Record<string, string>>;

export interface ConcreteName {
  name: string;
  namespaces: Namespaces;
}

export class TopicNameError extends Error {
  override readonly name = 'TopicNameError';

  constructor(topic: string, fault: string) {
    super(`the topic ${quote(topic)} ${fault}`);
  }
}

export const MAX_TOPIC_BYTES = 65_535;
export const NO_NAMESPACE = '';
const SURROUNDING_SPACE = /^[ \t\r\n]+|(?<![ \t\r\n])[ \t\r\n]+$/g;
const LEADING_NAMESPACE = /^\{[^{}]+\}/;
/** MQTT 5, section 1.5.4: a receiver may close the connection over any of these. */
export const NOT_TEXT = /[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u;
const NAME_ONE_TOPIC = 'name one topic, such as plant/line1/temp';
const TOO_LONG = `is too long for MQTT: shorten it to ${MAX_TOPIC_BYTES} bytes`;

/**
 * The MQTT topic of a concrete name. A step without a prefix is in its parent's namespace, and a root without one is in
 * none. Steps need not be XML names: whoever writes `sensors/42` means the MQTT topic of that path.
 */
export function toMqttTopic(name: string, namespaces: Namespaces = {}): string {
  const path = trimSpace(name);
  if (path === '') throw new TopicNameError(name, `is empty: ${NAME_ONE_TOPIC}`);
  checkNotReserved(path, name);

  let parentNamespace = NO_NAMESPACE;
  let topic = '';
  for (const step of path.split('/')) {
    const { namespace = parentNamespace, localName } = readStep(step, name, namespaces);
    const braced = namespace === parentNamespace ? '' : inBraces(namespace);
    topic += topic === '' ? `${braced}${braced && '/'}${localName}` : `/${braced}${localName}`;
    parentNamespace = namespace;
    // Short prefixes for long URIs could make gigabytes of a small name.
    if (topic.length > MAX_TOPIC_BYTES) throw new TopicNameError(name, TOO_LONG);
  }
  checkMqttTopic(topic);
  return topic;
}

/** The name that `toMqttTopic` maps to this topic, with prefixes ns1, ns2, ... Some topics, such as `a//b`, have none. */
export function fromMqttTopic(topic: string): ConcreteName | undefined {
  const prefixes = new Prefixes();
  const steps = topic.replace(/^(\{[^{}/]+\})\//, '$1').split('/');
  const name = steps.map((step) => prefixes.shorten(step)).join('/');
  const { namespaces } = prefixes;
  // Another spelling of the same namespace is another MQTT topic, and must not get the same name.
  return unlessRefused(() => toMqttTopic(name, namespaces)) === topic ? { name, namespaces } : undefined;
}

/** Hands out the prefixes ns1, ns2, ... */
export class Prefixes {
  readonly namespaces: Record<string, string> = {};
  readonly #byBraced = new Map<string, string>();

  /** Turns `{urn:a}x` into `ns1:x`. */
  shorten(level: string): string {
    const [braced, localName] = splitLevel(level);
    if (braced === '') return level;
    let prefix = this.#byBraced.get(braced);
    if (prefix === undefined) {
      prefix = `ns${this.#byBraced.size + 1}`;
      this.#byBraced.set(braced, prefix);
      this.namespaces[prefix] = braced.slice(1, -1).replace(/%(25|2F|2B|23|7B|7D)/g, decodeURIComponent);
    }
    return `${prefix}:${localName}`;
  }
}

/** A namespace as an MQTT topic spells it. */
export function inBraces(namespace: string): string {
  return `{${namespace.replace(/[%/+#{}]/g, encodeURIComponent)}}`;
}

/** Either part may be empty. */
export function splitLevel(level: string): [bracedNamespace: string, localName: string] {
  const braced = LEADING_NAMESPACE.exec(level)?.[0] ?? '';
  return [braced, level.slice(braced.length)];
}

/** White space as XML knows it. */
export function trimSpace(text: string): string {
  return text.replace(SURROUNDING_SPACE, '');
}

export function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof TopicNameError) return undefined;
    throw error;
  }
}

/** Throws unless this is one MQTT topic, good both for publishing and as a filter that selects only itself. */
export function checkMqttTopic(topic: string): void {
  if (topic === '') throw new TopicNameError(topic, `is empty: ${NAME_ONE_TOPIC}`);
  if (/[+#]/.test(topic)) throw new TopicNameError(topic, `has a wildcard: ${NAME_ONE_TOPIC}`);
  checkMqttText(topic);
}

/** Throws unless a packet can carry this as a topic or as a filter that is not shared. */
export function checkMqttText(text: string, name = text): void {
  if (/^\$share(\/|$)/.test(text)) throw new TopicNameError(name, `names a shared group: ${NAME_ONE_TOPIC}`);
  if (NOT_TEXT.test(text)) throw new TopicNameError(name, 'has a control character or invalid Unicode: remove it');
  if (Buffer.byteLength(text) > MAX_TOPIC_BYTES) throw new TopicNameError(name, TOO_LONG);
}

export function checkNotReserved(path: string, name: string): void {
  if (!path.startsWith('$') || isOrdered(path)) return;
  throw new TopicNameError(name, 'starts with "$", which brokers reserve: leave it out');
}

/** Reads one step, with or without a prefix. Errors quote the whole `name`. */
export function readStep(
  step: string,
  name: string,
  namespaces: Namespaces,
): { namespace?: string; localName: string } {
  const colon = step.indexOf(':');
  const prefix = step.slice(0, Math.max(colon, 0));
  const localName = step.slice(colon + 1);
  if (step.startsWith('{') || localName.startsWith('{')) {
    throw new TopicNameError(
      name,
      'has a step that starts with "{": write prefix:name, and bind the prefix to the URI',
    );
  }
  const wildcard = localName === '.' ? '.' : /[*|+#]/.exec(step)?.[0];
  if (wildcard) throw new TopicNameError(name, `has the wildcard "${wildcard}": ${NAME_ONE_TOPIC}`);
  if (localName === '') throw new TopicNameError(name, 'has an empty step: put one name between any two slashes');
  if (colon === -1) return { localName };

  if (prefix === '' || localName.includes(':')) {
    throw new TopicNameError(name, `has a stray colon in "${step}": write name or prefix:name`);
  }
  return { namespace: namespaceOf(prefix, name, namespaces), localName };
}

export function namespaceOf(prefix: string, name: string, namespaces: Namespaces): string {
  const namespace = Object.hasOwn(namespaces, prefix) ? namespaces[prefix] : undefined;
  if (!namespace) throw new TopicNameError(name, `has the unknown prefix "${prefix}": bind it to a namespace URI`);
  return namespace;
}
