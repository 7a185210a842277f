// WS-Topics concrete names and MQTT topics, with a = urn:a and b = http://b/ns:
//
//   plant/line1    <->  plant/line1
//   a:plant/line1  <->  {urn:a}/plant/line1
//   a:plant/b:fan  <->  {urn:a}/plant/{http:%2F%2Fb%2Fns}fan
//
// The root's namespace has a level of its own, so that one MQTT filter selects a whole namespace. Every other step is
// exactly one level, so that "+" selects the children of a topic whatever their namespaces.

/** Namespace URIs by prefix. */
export type Namespaces = Readonly<Record<string, string>>;

export interface ConcreteName {
  name: string;
  namespaces: Namespaces;
}

export class TopicNameError extends Error {
  override readonly name = 'TopicNameError';

  constructor(topic: string, fault: string) {
    super(`the topic ${JSON.stringify(topic.length > 100 ? `${topic.slice(0, 100)}...` : topic)} ${fault}`);
  }
}

const MAX_TOPIC_BYTES = 65_535;
const NO_NAMESPACE = '';
const SURROUNDING_SPACE = /^[ \t\r\n]+|(?<![ \t\r\n])[ \t\r\n]+$/g;
/** MQTT 5, section 1.5.4: a receiver may close the connection over any of these. */
const NOT_TEXT = /[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u;
const NAME_ONE_TOPIC = 'name one topic, such as plant/line1/temp';

/**
 * The MQTT topic of a concrete name. A step without a prefix is in its parent's namespace, and a root without one is in
 * none. Steps need not be XML names: whoever writes `sensors/42` means the MQTT topic of that path.
 */
export function toMqttTopic(name: string, namespaces: Namespaces = {}): string {
  const path = name.replace(SURROUNDING_SPACE, '');
  if (path === '') throw new TopicNameError(name, `is empty: ${NAME_ONE_TOPIC}`);
  if (path.startsWith('$')) throw new TopicNameError(name, 'starts with "$", which brokers reserve: leave it out');

  let parentNamespace = NO_NAMESPACE;
  const levels = path.split('/').map((step, index) => {
    const { namespace = parentNamespace, localName } = readStep(step, name, namespaces);
    if (namespace === parentNamespace) return localName;
    parentNamespace = namespace;
    return `{${namespace.replace(/[%/+#{}]/g, encodeURIComponent)}}${index === 0 ? '/' : ''}${localName}`;
  });
  const topic = levels.join('/');
  checkMqttTopic(topic);
  return topic;
}

/** The name that `toMqttTopic` maps to this topic, with prefixes ns1, ns2, ... Some topics, such as `a//b`, have none. */
export function fromMqttTopic(topic: string): ConcreteName | undefined {
  const prefixes = new Map<string, string>();
  try {
    const steps = topic
      .replace(/^(\{[^{}/]+\})\//, '$1')
      .split('/')
      .map((level) =>
        level.replace(/^\{([^{}]+)\}/, (_, escaped: string) => {
          const namespace = decodeURIComponent(escaped);
          if (!prefixes.has(namespace)) prefixes.set(namespace, `ns${prefixes.size + 1}`);
          return `${prefixes.get(namespace)}:`;
        }),
      );
    const name = steps.join('/');
    const namespaces = Object.fromEntries([...prefixes].map(([namespace, prefix]) => [prefix, namespace]));
    // Another spelling of the same namespace is another MQTT topic, and must not get the same name.
    return toMqttTopic(name, namespaces) === topic ? { name, namespaces } : undefined;
  } catch (error) {
    if (error instanceof TopicNameError || error instanceof URIError) return undefined;
    throw error;
  }
}

/** Throws unless this is one MQTT topic, good both for publishing and as a filter that selects only itself. */
export function checkMqttTopic(topic: string): void {
  if (topic === '') throw new TopicNameError(topic, `is empty: ${NAME_ONE_TOPIC}`);
  if (/[+#]/.test(topic)) throw new TopicNameError(topic, `has a wildcard: ${NAME_ONE_TOPIC}`);
  if (/^\$share(\/|$)/.test(topic)) throw new TopicNameError(topic, `names a shared group: ${NAME_ONE_TOPIC}`);
  if (NOT_TEXT.test(topic)) throw new TopicNameError(topic, 'has a control character or invalid Unicode: remove it');
  if (Buffer.byteLength(topic) > MAX_TOPIC_BYTES) {
    throw new TopicNameError(topic, `is too long for MQTT: shorten it to ${MAX_TOPIC_BYTES} bytes`);
  }
}

function readStep(step: string, name: string, namespaces: Namespaces): { namespace?: string; localName: string } {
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
  const namespace = Object.hasOwn(namespaces, prefix) ? namespaces[prefix] : undefined;
  if (!namespace) throw new TopicNameError(name, `has the unknown prefix "${prefix}": bind it to a namespace URI`);
  return { namespace, localName };
}
