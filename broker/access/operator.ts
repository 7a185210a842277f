import { randomBytes, timingSafeEqual } from 'node:crypto';
import { chmodSync, lchownSync, lstatSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { type Endpoint, LOOPBACK } from '../../wire/address.ts';

const PRIVATE = 0o600;

const pass = z.object({ host: z.string(), port: z.int(), token: z.string().regex(/^[\w-]+$/) });

/** Where a running broker takes HTTP, and the token that makes a caller its operator. */
export type Pass = z.infer<typeof pass>;

export function passFile(directory: string): string {
  return resolve(directory, 'operator.json');
}

export function readPass(file: string): Pass | undefined {
  try {
    return statSync(file).isFile() ? pass.parse(JSON.parse(readFileSync(file, 'utf8'))) : undefined;
  } catch {
    return undefined;
  }
}

/** Whoever can read the data directory could change the database anyway, and proves that with a token kept there. */
export class OperatorToken {
  readonly file: string;
  readonly #token = randomBytes(32).toString('base64url');
  #unwritten: Pass | undefined;

  constructor(directory: string) {
    this.file = passFile(directory);
  }

  matches(token: string): boolean {
    const [given, own] = [Buffer.from(token), Buffer.from(this.#token)];
    return given.length === own.length && timingSafeEqual(given, own);
  }

  issue({ host, port }: Endpoint): void {
    this.#unwritten = { host: host === '0.0.0.0' ? LOOPBACK : host, port, token: this.#token };
    this.write();
  }

  /** A broker must start on a full disk too, so this is tried again whenever the token is wanted. */
  write(): void {
    if (!this.#unwritten) return;
    this.withdraw();
    attempt(() => {
      writeFileSync(this.file, JSON.stringify(this.#unwritten), { mode: PRIVATE, flag: 'wx' });
      this.#unwritten = undefined;
    });
  }

  withdraw(): void {
    attempt(() => rmSync(this.file));
  }
}

/** Keeps the hashes from other accounts. What root has made in a service's directory goes to that service. */
export function restrictDatabase(directory: string): void {
  const { uid, gid } = statSync(directory);
  for (const name of ['broker.db', 'broker.db-wal', 'broker.db-shm', 'broker.lock']) {
    const file = join(directory, name);
    // Some file systems have neither modes nor owners.
    attempt(() => {
      const found = lstatSync(file);
      if (!found.isFile()) return;
      chmodSync(file, PRIVATE);
      if (found.uid === 0 && uid !== 0) lchownSync(file, uid, gid);
    });
  }
}

function attempt(action: () => void): void {
  try {
    action();
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
  }
}
