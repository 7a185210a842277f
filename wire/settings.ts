import { isIPv4 } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { parseEndpoint } from './address.ts';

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

export const path = text('a path', (value) => value !== '');
export const ipv4 = text('an IPv4 address, such as 192.168.1.10', isIPv4);
export const endpoint = text('HOST:PORT, such as 192.168.1.10:7700', (value) => parseEndpoint(value) !== undefined);

export function dataDirectory(program: string): z.ZodDefault<z.ZodString> {
  return path.default(join(homedir(), '.skerry', program)).meta({ value: 'DIR', description: 'the data directory' });
}

export const keyFile = path.optional().meta({ value: 'FILE', description: 'the network key, from "skerry keygen"' });

export const address = text(
  "one of this host's IPv4 addresses, such as 192.168.1.10",
  (value) => isIPv4(value) && value !== '0.0.0.0',
)
  .optional()
  .meta({ value: 'IP', description: 'the interface for traffic between brokers (found by itself, given a key)' });

export const httpAddress = ipv4.default('127.0.0.1').meta({ value: 'IP', description: 'the interface for HTTP' });
