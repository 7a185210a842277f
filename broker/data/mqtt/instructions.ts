import { DEFAULT_PRIORITY, Extension, Header } from '../../../topics/extensions.ts';
import type { Message } from '../../message.ts';
import { TRAIL } from '../bridges/trail.ts';

/** The user properties of a PUBLISH that the broker acts on, by name. */
export type Instructions = Map<string, string>;

/** A delivery count and a number are only taken off: subscribers must be able to trust that they are the broker's. */
const NAMES = [
  Extension.as,
  Extension.delayMs,
  Extension.ttlMs,
  Extension.sequence,
  Header.priority,
  Header.deliveryCount,
  TRAIL,
].map((name) => Buffer.from(name));
const LENGTHS = new Set(NAMES.map(({ length }) => length));
/** About 30 years. */
const MILLISECONDS = /^\d{1,12}$/;

/** Most user properties are no instructions, and cost no allocation here. */
export function instructionAt(buffer: Buffer, start: number, end: number): string | undefined {
  if (!LENGTHS.has(end - start)) return undefined;
  return NAMES.find((name) => name[0] === buffer[start] && name.compare(buffer, start, end) === 0)?.toString();
}

/** Gives the name of an instruction that makes no sense, if there is one. */
export function obey(instructions: Instructions, message: Message, nowMs: number): string | undefined {
  const delayMs = instructions.get(Extension.delayMs) ?? '0';
  const ttlMs = instructions.get(Extension.ttlMs) ?? '0';
  if (!MILLISECONDS.test(delayMs)) return Extension.delayMs;
  if (!MILLISECONDS.test(ttlMs)) return Extension.ttlMs;
  message.delayMs = Number(delayMs);
  if (Number(ttlMs) > 0) message.expiresAtMs = nowMs + Number(ttlMs);
  // If a retained message overtook an older one, subscribers would end on the older.
  const urgent = Number(instructions.get(Header.priority)) > DEFAULT_PRIORITY;
  message.expedited = urgent && message.qos > 0 && !message.retain;
  return undefined;
}
