import { randomBytes, timingSafeEqual } from 'node:crypto';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { resolve } from 'node:path';
import { z } from 'zod';
import { isLoopback, isUnspecified, LOOPBACK, plainAddress } from '../net/address.ts';
import type { Listening } from '../net/listen.ts';
import { OWNER_ONLY, tryFiles } from '../program/private-files.ts';

const pass = z.object({
  host: z.string(),
  /** The other loopback address, for a port that is on both. */
  otherHost: z.string().optional(),
  port: z.int(),
  token: z.string().regex(/^[\w-]+$/),
});

export type Program = 'broker' | 'manager';

/** Where a running broker or manager takes HTTP, and the token that makes a caller its operator. */
export type Pass = z.infer<typeof pass>;

/** A broker and a manager may share a directory. */
export function passFile(directory: string, program: Program = 'broker'): string {
  return resolve(directory, program === 'broker' ? 'operator.json' : 'manager-operator.json');
}

export function readPass(file: string): Pass | undefined {
  try {
    return statSync(file).isFile() ? pass.parse(JSON.parse(readFileSync(file, 'utf8'))) : undefined;
  } catch {
    return undefined;
  }
}

export function isFromThisHost({ remoteAddress = '', localAddress }: Socket): boolean {
  return isLoopback(plainAddress(remoteAddress)) || remoteAddress === localAddress;
}

/** Whoever can read the data directory could change the database anyway, and proves that with a token kept there. */
export class OperatorToken {
  readonly #file: string;
  readonly #token = randomBytes(32).toString('base64url');
  #unwritten: Pass | undefined;

  constructor(
    directory: string,
    readonly program: Program = 'broker',
  ) {
    this.#file = passFile(directory, program);
  }

  matches(token: string): boolean {
    const [given, own] = [Buffer.from(token), Buffer.from(this.#token)];
    return given.length === own.length && timingSafeEqual(given, own);
  }

  /** The token is there for as long as the port is. */
  issueFor({ endpoint, close }: Listening): Listening {
    const { host, port } = endpoint;
    const hosts = { host: isUnspecified(host) ? LOOPBACK : host, ...(host === '::' && { otherHost: '::1' }) };
    this.#unwritten = { ...hosts, port, token: this.#token };
    this.#write();
    return {
      endpoint,
      close: () => {
        this.#withdraw();
        close();
      },
    };
  }

  /** For a refusal. A program on this host is told where the token is, so the operator's commands need only the port. */
  hint(onThisHost: boolean): { tokenFile?: string } {
    if (!onThisHost) return {};
    this.#write();
    return { tokenFile: this.#file };
  }

  /** A broker must start on a full disk too, so this is tried again whenever the token is wanted. */
  #write(): void {
    if (!this.#unwritten) return;
    this.#withdraw();
    tryFiles(() => {
      writeFileSync(this.#file, JSON.stringify(this.#unwritten), { mode: OWNER_ONLY, flag: 'wx' });
      this.#unwritten = undefined;
    });
  }

  #withdraw(): void {
    tryFiles(() => rmSync(this.#file));
  }
}
