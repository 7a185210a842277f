import { createHash, pbkdf2, randomBytes, type ScryptOptions, scrypt, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';

/** About 3 ms and 2 MiB, so that 5,000 clients with a password each are checked in seconds. */
const SCRYPT_LOG_COST = 11;
const SCRYPT_BLOCK = 8;
const MAX_MEMORY_KIB = 256 * 2 ** 10;
const MAX_ITERATIONS = 10_000_000;

const BYTES = '[A-Za-z0-9+/]{11,344}={0,2}';
const HASH = new RegExp(`^\\$(?<scheme>\\w+)\\$(?:(?<cost>.+)\\$)?(?<salt>${BYTES})\\$(?<digest>${BYTES})$`);

const scryptAsync = promisify<Buffer, Buffer, number, ScryptOptions, Buffer>(scrypt);
const pbkdf2Async = promisify(pbkdf2);

type Derive = (password: Buffer) => Promise<Uint8Array>;

export async function hashPassword(password: Buffer): Promise<string> {
  const salt = randomBytes(18);
  const digest = await scryptAsync(password, salt, 33, { N: 2 ** SCRYPT_LOG_COST, r: SCRYPT_BLOCK });
  return `$scrypt$ln=${SCRYPT_LOG_COST},r=${SCRYPT_BLOCK},p=1$${salt.toString('base64')}$${digest.toString('base64')}`;
}

/** Whether it is whole, of a known scheme, and of a cost that a broker can bear. */
export function isHash(hash: string): boolean {
  return parse(hash) !== undefined;
}

export async function verifyPassword(hash: string, password: Buffer): Promise<boolean> {
  const parsed = parse(hash);
  return parsed !== undefined && timingSafeEqual(await parsed.derive(password), parsed.digest);
}

function parse(hash: string): { derive: Derive; digest: Buffer } | undefined {
  const { scheme = '', cost = '', ...parts } = HASH.exec(hash)?.groups ?? {};
  const digest = Buffer.from(parts.digest ?? '', 'base64');
  const derive = deriverOf(scheme, cost, Buffer.from(parts.salt ?? '', 'base64'), digest.length);
  return derive && digest.length >= 16 ? { derive, digest } : undefined;
}

/** Skerry writes scrypt. The others are Mosquitto's: 6 up to 1.6, 7 in 2.0, and argon2id after that. */
function deriverOf(scheme: string, cost: string, salt: Buffer, length: number): Derive | undefined {
  const numbers = (form: RegExp): number[] => form.exec(cost)?.slice(1).map(Number) ?? [];
  switch (scheme) {
    case 'scrypt': {
      const [logCost = 0] = numbers(/^ln=(\d+),r=8,p=1$/);
      if (logCost < 1 || 2 ** logCost >= MAX_MEMORY_KIB) return undefined;
      const options = { N: 2 ** logCost, r: SCRYPT_BLOCK, maxmem: MAX_MEMORY_KIB * 2 ** 10 };
      return (password) => scryptAsync(password, salt, length, options);
    }
    case '6':
      if (cost !== '' || length !== 64) return undefined;
      return async (password) => createHash('sha512').update(password).update(salt).digest();
    case '7': {
      const [iterations = 0] = numbers(/^(\d+)$/);
      if (iterations < 1 || iterations > MAX_ITERATIONS || length !== 64) return undefined;
      return (password) => pbkdf2Async(password, salt, iterations, length, 'sha512');
    }
    case 'argon2id': {
      const [memorySize = 0, iterations = 0, parallelism = 0] = numbers(/^v=19\$m=(\d+),t=([1-9]\d?),p=([1-9]\d?)$/);
      if (memorySize < Math.max(1, 8 * parallelism) || memorySize > MAX_MEMORY_KIB) return undefined;
      const options = { salt, memorySize, iterations, parallelism, hashLength: length };
      // The library refuses an empty password.
      return async (password) => (password.length > 0 ? argon2id({ ...options, password }) : randomBytes(length));
    }
    default:
      return undefined;
  }
}

/** The thread ends with the hash, which gives its memory back. */
async function argon2id(workerData: object): Promise<Uint8Array> {
  const thread = new Worker(new URL('./argon2-thread.js', import.meta.url), { workerData, execArgv: [] });
  const [digest] = await once(thread, 'message');
  return digest;
}
