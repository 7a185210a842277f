import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { isUnicast, isUnspecified, LOOPBACK, parseEndpoint, plainAddress, withoutBrackets } from '../net/address.ts';

// The kinds of setting that broker and manager share. A setting's `value` is the placeholder in its flag,
// and each error message completes the sentence "<setting> must be ...".

export function wholeNumber(least: number, most: number): z.ZodInt {
  const error = `a whole number from ${least} to ${most}`;
  return z.int({ error }).min(least, { error }).max(most, { error });
}

export function text(error: string, valid: (value: string) => boolean): z.ZodString {
  return z.string({ error }).refine(valid, { error });
}

export function port(standard: number, description: string): z.ZodDefault<z.ZodInt> {
  return wholeNumber(0, 65_535).default(standard).meta({ value: 'PORT', description });
}

export const name = text(
  '1 to 63 of a-z, A-Z, 0-9, dot, dash and underscore, starting with a letter or digit',
  (value) => /^[a-z\d][\w.-]{0,62}$/i.test(value),
);

// TOML reads "C:\temp\new" as text with a tab and a line feed.
export const path = text('a path', (value) => value !== '').refine((value) => !/\p{Cc}/u.test(value), {
  error: "a path without control characters: in TOML, put one that has backslashes in 'single quotes'",
});

/** Where to dial or send to. Errors suggest the port that is usual there. */
export function endpoint(usualPort: number): z.ZodString {
  return text(
    `HOST:PORT, such as 192.168.1.10:${usualPort} or [2001:db8::1]:${usualPort}`,
    (value) => parseEndpoint(value) !== undefined,
  ).refine((value) => namesOneHost(parseEndpoint(value)?.host ?? ''), {
    error: 'the name or address of one host: not 0.0.0.0, ::, a multicast address or one that starts with fe80',
  });
}

/** The system would take a name such as `0` or `10.1` for an address. */
function namesOneHost(host: string): boolean {
  return isIP(host) ? isUnicast(host) : !/(^|\.)(\d+|0x[\da-f]*)\.?$/i.test(host);
}

/** An IPv6 address may be spelled in any way, and be in brackets. */
function ip(error: string, valid: (address: string) => boolean): z.ZodString {
  return z
    .string({ error })
    .overwrite((value) => plainAddress(withoutBrackets(value)))
    .refine((value) => isIP(value) !== 0 && !value.includes('%') && valid(value), { error });
}

export const listenerAddress = ip(
  "one of this host's addresses, such as 192.168.1.10 or 2001:db8::1 (not fe80::), or 0.0.0.0 or :: for all",
  (address) => isUnicast(address) || isUnspecified(address),
);

export function dataDirectory(program: string): z.ZodDefault<z.ZodString> {
  return path.default(join(homedir(), '.skerry', program)).meta({ value: 'DIR', description: 'the data directory' });
}

export const keyFile = path.optional().meta({ value: 'FILE', description: 'the network key, from "skerry keygen"' });

export const address = ip("one of this host's addresses, such as 192.168.1.10 or 2001:db8::1 (not fe80::)", isUnicast)
  .optional()
  .meta({ value: 'IP', description: 'the interface for traffic between brokers (found by itself, given a key)' });

export const httpAddress = listenerAddress
  .default(LOOPBACK)
  .meta({ value: 'IP', description: 'the interface for HTTP' });
