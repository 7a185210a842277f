import {
  type Bindings,
  declarations,
  isBindable,
  isName,
  isXmlText,
  type Markup,
  quote,
  type XmlElement,
  xml,
} from '../../wire/xml/index.ts';
import { isTooDeep, isTopic } from '../filters.ts';
import { DIALECTS, type Dialect, TopicExpression } from '../topic-expression.ts';
import { fromMqttTopic, MAX_TOPIC_BYTES, TopicNameError, trimSpace } from '../ws-topics.ts';
import { DocumentError } from './document-error.ts';
import { NS, type Tag } from './namespaces.ts';

/** Its text is an MQTT topic or filter as it is, white space included. */
export const MQTT_DIALECT = `${NS.sk}:mqtt`;
/** The same, percent-encoded, for a topic with a character that XML cannot carry. */
const ESCAPED_MQTT_DIALECT = `${NS.sk}:mqtt-escaped`;

const DIALECT_NAMES = new Map(Object.entries(DIALECTS).map(([name, uri]) => [uri as string, name as Dialect]));
/** How Java prints a QName. CXF's client sends whatever string it is given, and has no way to bind a prefix. */
const JAVA_QNAME = /^\{([^{}]+)\}(?=[^/])/;

/** Reads any element of the type TopicExpressionType. Without a Dialect, it is read as Full. */
export function readTopicExpression(element: XmlElement): TopicExpression {
  try {
    const filter = mqttText(element);
    return filter === undefined ? readPrefixed(element) : TopicExpression.ofFilter(filter);
  } catch (error) {
    throw error instanceof TopicNameError ? new DocumentError(error.message, 'InvalidTopicExpressionFault') : error;
  }
}

/** The MQTT topic of an element that must name just one. In our dialects it can be any, even one below `$SYS`. */
export function readTopic(element: XmlElement): string {
  const text = mqttText(element);
  if (text !== undefined && isTopic(text) && !isTooDeep(text) && Buffer.byteLength(text) <= MAX_TOPIC_BYTES)
    return text;
  const { topic } = readTopicExpression(element);
  if (topic !== undefined) return topic;
  throw new DocumentError(
    `the topic ${quote(trimSpace(element.text))} stands for several: name one, without wildcards`,
    'MultipleTopicsSpecifiedFault',
  );
}

/** In the Simple or the Concrete dialect if its grammar has a name for the topic, and otherwise in ours. */
export function writeTopic(tag: Tag, mqttTopic: string): Markup {
  const { name = '', namespaces = {} } = fromMqttTopic(mqttTopic) ?? {};
  const steps = name.split('/');
  if (!steps.every(isName) || !canBind(namespaces)) return writeMqtt(tag, mqttTopic);
  return write(tag, steps.length === 1 ? DIALECTS.simple : DIALECTS.concrete, name, namespaces);
}

export function writeTopicExpression(tag: Tag, expression: TopicExpression): Markup {
  if (expression.topic !== undefined) return writeTopic(tag, expression.topic);
  const prefixed = expression.toPrefixed();
  if (prefixed && canBind(prefixed.namespaces)) {
    return write(tag, DIALECTS[prefixed.dialect], prefixed.text, prefixed.namespaces);
  }
  if (expression.exact && expression.filters.length === 1) return writeMqtt(tag, expression.cover);
  throw new DocumentError(
    `no dialect can say the topics ${quote(expression.canonical)}: subscribe to each MQTT filter by itself`,
    'InvalidTopicExpressionFault',
  );
}

function readPrefixed(element: XmlElement): TopicExpression {
  const uri = dialectOf(element);
  const dialect = uri ? DIALECT_NAMES.get(uri) : 'full';
  if (!dialect) {
    throw new DocumentError(
      `the topic dialect ${quote(uri)} is unknown: use one of ${[...DIALECT_NAMES.keys(), MQTT_DIALECT].join(', ')}`,
      'TopicExpressionDialectUnknownFault',
    );
  }
  const text = trimSpace(element.text);
  const namespaces = element.bindingsFor(text);
  const [braced, namespace] = JAVA_QNAME.exec(text) ?? [];
  if (!braced || !namespace) return TopicExpression.parse(text, namespaces, dialect);
  // No document can bind this prefix, since it is no XML name.
  return TopicExpression.parse(`(uri):${text.slice(braced.length)}`, { ...namespaces, '(uri)': namespace }, dialect);
}

/** Undefined unless the dialect is one of ours. */
function mqttText(element: XmlElement): string | undefined {
  const dialect = dialectOf(element);
  if (dialect !== ESCAPED_MQTT_DIALECT) return dialect === MQTT_DIALECT ? element.text : undefined;
  try {
    return decodeURIComponent(element.text);
  } catch {
    const message = `the topic ${quote(element.text)} is not percent-encoded UTF-8: write "%" as "%25"`;
    throw new DocumentError(message, 'InvalidTopicExpressionFault');
  }
}

function dialectOf(element: XmlElement): string {
  return element.attribute('Dialect')?.trim() ?? '';
}

function canBind(namespaces: Bindings): boolean {
  return Object.values(namespaces).every(isBindable);
}

function writeMqtt(tag: Tag, text: string): Markup {
  return isXmlText(text) ? write(tag, MQTT_DIALECT, text) : write(tag, ESCAPED_MQTT_DIALECT, encodeURIComponent(text));
}

function write(tag: Tag, dialect: string, text: string, namespaces: Bindings = {}): Markup {
  return xml`<${tag} Dialect="${dialect}"${declarations(namespaces)}>${text}</${tag}>`;
}
