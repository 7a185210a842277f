// JMS properties have types, and MQTT's user properties are text. docs/jms-over-mqtt.md describes the mapping.

import { Extension } from './extensions.ts';

/** A property as a selector sees it. A bigint is an exact number, and a number an approximate one. */
export type Value = boolean | bigint | number | string;

export type UserProperty = [name: string, text: string];

const WHOLE = /^[+-]?\d{1,19}$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** Java writes Infinity, and Python inf. */
const INFINITY = /^[+-]?inf(inity)?$/i;

function readExact(text: string, bits: number): bigint | undefined {
  if (!WHOLE.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(bits, value) === value ? value : undefined;
}

function readApproximate(text: string): number | undefined {
  if (DECIMAL.test(text)) return Number(text);
  if (INFINITY.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  return /^nan$/i.test(text) ? Number.NaN : undefined;
}

const readBoolean = (text: string): boolean | undefined =>
  /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;

/** By Java's names. */
const READERS = new Map<string, (text: string) => Value | undefined>([
  ['boolean', readBoolean],
  ['byte', (text) => readExact(text, 8)],
  ['short', (text) => readExact(text, 16)],
  ['int', (text) => readExact(text, 32)],
  ['long', (text) => readExact(text, 64)],
  ['float', readApproximate],
  ['double', readApproximate],
]);

const TYPE_NAMES: Record<string, string> = { boolean: 'boolean', bigint: 'long', number: 'double' };

/**
 * Each value goes as text under its own name, so a client that knows nothing of types can read it. The list of types
 * cannot hold a name with a comma, or with space around it: such a value comes back as a string.
 */
export function writeTyped(values: Iterable<[name: string, value: Value]>): UserProperty[] {
  const properties: UserProperty[] = [];
  const types: string[] = [];
  for (const [name, value] of values) {
    properties.push([name, Object.is(value, -0) ? '-0' : String(value)]);
    const listable = !name.includes(',') && name === name.trim();
    if (typeof value !== 'string' && listable) types.push(`${name}=${TYPE_NAMES[typeof value]}`);
  }
  if (types.length > 0) properties.push([Extension.types, types.join(',')]);
  return properties;
}

/** Of a name that is repeated, the first counts. A text that is not of its stated type stays a string. */
export function readTyped(properties: Iterable<UserProperty>): Map<string, Value> {
  const values = new Map<string, Value>();
  for (const [name, text] of properties) if (!values.has(name)) values.set(name, text);
  const types = readTypes((values.get(Extension.types) as string | undefined) ?? '');
  values.delete(Extension.types);
  for (const [name, type] of types) {
    const text = values.get(name);
    if (typeof text === 'string') values.set(name, readValue(type, text) ?? text);
  }
  return values;
}

/** Undefined unless the text is a value of that type. */
export function readValue(type: string, text: string): Value | undefined {
  return READERS.get(type)?.(text);
}

/** One type for each name, so that no list can have a long text read thousands of times. */
function readTypes(list: string): Map<string, string> {
  const types = new Map<string, string>();
  for (const entry of list.split(',')) {
    const equals = entry.lastIndexOf('=');
    const name = entry.slice(0, equals).trim();
    if (equals !== -1 && !types.has(name)) types.set(name, entry.slice(equals + 1).trim());
  }
  return types;
}

/** In a packet that mqtt-packet has read. Of a name that is repeated, the first counts. */
export function userProperty(
  properties: { userProperties?: Record<string, string | string[]> } | undefined,
  name: string,
): string | undefined {
  const texts = properties?.userProperties?.[name];
  return Array.isArray(texts) ? texts[0] : texts;
}
