// The JSON of map, stream and object messages. Maps and streams are flat, so an object among their values can stand for
// what JSON lacks: {"bytes":"AP8="}, {"long":"9007199254740993"}, {"double":"NaN"}.

import { readValue } from '../../topics/typed-properties.ts';
import { MessageFormatError } from '../errors.ts';

/** A value in a map or a stream. */
export type Field = boolean | bigint | number | string | Uint8Array | null;

export type Fields = Readonly<Record<string, Field>>;

const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

export function isLong(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function writeMap(map: Fields): string {
  if (!isRecord(map)) throw new MessageFormatError('the body of a map message is not a plain object: give one');
  const entries = Object.entries(map).map(([name, value]) => [name, writeField(value, `"${name}" of the map`)]);
  return JSON.stringify(Object.fromEntries(entries));
}

export function writeStream(values: readonly Field[]): string {
  if (!Array.isArray(values)) throw new MessageFormatError('the body of a stream message is not an array: give one');
  return JSON.stringify(Array.from(values, (value, index) => writeField(value, `value ${index} of the stream`)));
}

export function writeObject(object: unknown): string {
  try {
    const text = JSON.stringify(object, refuseLosses);
    if (text === undefined) throw new TypeError(`it is ${typeof object}`);
    return text;
  } catch (cause) {
    const fault = `the body of an object message has no JSON form (${(cause as Error).message})`;
    throw new MessageFormatError(`${fault}: convert it, or send a map message`, { cause });
  }
}

/** Throws if the text is not a map. */
export function readMap(text: string): Fields {
  const map: unknown = JSON.parse(text);
  if (!isRecord(map)) throw new SyntaxError('not an object');
  return Object.fromEntries(Object.entries(map).map(([name, value]) => [name, readField(value)]));
}

/** Throws if the text is not a stream. */
export function readStream(text: string): Field[] {
  const values: unknown = JSON.parse(text);
  if (!Array.isArray(values)) throw new SyntaxError('not an array');
  return values.map(readField);
}

function writeField(value: Field, what: string): unknown {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (Object.is(value, -0)) return { double: '-0' };
  if (typeof value === 'number') return Number.isFinite(value) ? value : { double: String(value) };
  if (typeof value === 'bigint' && isLong(value)) return { long: String(value) };
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString('base64') };
  throw new MessageFormatError(`${what} cannot be sent: give a string, number, boolean, 64-bit bigint, bytes or null`);
}

function readField(value: unknown): Field {
  if (typeof value !== 'object' || value === null) return value as Field;
  const [[type, text] = [], ...others] = Object.entries(value);
  if (typeof text === 'string' && others.length === 0) {
    if (type === 'bytes' && BASE64.test(text)) return new Uint8Array(Buffer.from(text, 'base64'));
    const number = type === 'long' || type === 'double' ? readValue(type, text) : undefined;
    if (number !== undefined) return number;
  }
  throw new SyntaxError('not a field');
}

/** `JSON.stringify` would turn these into something else without a word. */
function refuseLosses(_name: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new TypeError(`it holds ${value}`);
  if (value instanceof Map || value instanceof Set || value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    throw new TypeError(`it holds a ${value.constructor.name}`);
  }
  return value;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}
