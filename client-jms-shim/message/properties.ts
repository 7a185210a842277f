import { EXTENSION_PREFIX, Header } from '../../topics/extensions.ts';
import { isIdentifier } from '../../topics/selector/selector.ts';
import { readTyped, type UserProperty, type Value, writeTyped } from '../../topics/typed-properties.ts';
import { MessageFormatError } from '../errors.ts';
import type { Publication } from '../mqtt/publication.ts';
import { isLong } from './json.ts';
import type { PropertyValue } from './message.ts';

const HEADERS = new Set<string>(Object.values(Header));
/** Of the names that JMS keeps for itself, an application may set only these. */
const RESERVED = /^JMS(?!XGroupID$|XGroupSeq$)/;

export function checkPropertyName(name: string): void {
  if (RESERVED.test(name)) throw new MessageFormatError(`the property name ${name} is reserved: begin it without JMS`);
  if (!isIdentifier(name)) {
    const cure = 'use letters, digits, _ and $, and no keyword such as NULL';
    throw new MessageFormatError(`a selector could not name the property ${JSON.stringify(name)}: ${cure}`);
  }
}

/** Whether a user property is the application's, and not a header or a word to the broker. */
export function isApplications(name: string): boolean {
  return !HEADERS.has(name) && !name.startsWith(EXTENSION_PREFIX);
}

export function writeProperties(properties: Record<string, PropertyValue | undefined>): UserProperty[] {
  const present = Object.entries(properties).filter(([, value]) => value !== undefined);
  return writeTyped(present.map(([name, value]) => [name, typedValueOf(name, value)]));
}

export function readProperties({ userProperties = {} }: Publication['properties']): Record<string, PropertyValue> {
  const texts = Object.entries(userProperties).map(
    ([name, text]) => [name, Array.isArray(text) ? text[0] : text] as UserProperty,
  );
  const values = [...readTyped(texts)].filter(([name]) => isApplications(name));
  return Object.fromEntries(values.map(([name, value]) => [name, isSafe(value) ? Number(value) : value]));
}

function typedValueOf(name: string, value: unknown): Value {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'bigint' && isLong(value)) return value;
  throw new MessageFormatError(`the property ${name} cannot be sent: give a string, number, boolean or 64-bit bigint`);
}

function isSafe(value: Value): boolean {
  return typeof value === 'bigint' && Number.isSafeInteger(Number(value));
}
