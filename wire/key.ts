import { hkdfSync, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SetupError } from './errors.ts';

const KEY_BYTES = 32;
const KEY_PATTERN = /^[\da-f]{64}$/i;

export const MAKE_A_KEY = 'make one with "skerry keygen > skerry.key" and pass --key-file skerry.key';

/** The one secret that all brokers and the manager of a network share. Every other key derives from it. */
export class NetworkKey {
  /** Stands in where no key is given. Everybody knows it, so whoever uses it stays on loopback. */
  static readonly none = new NetworkKey(Buffer.alloc(KEY_BYTES));

  readonly #secret: Buffer;

  private constructor(secret: Buffer) {
    this.#secret = secret;
  }

  /** The text of a new key file. */
  static generate(): string {
    return randomBytes(KEY_BYTES).toString('hex');
  }

  static read(file: string | undefined): NetworkKey {
    if (file === undefined) return NetworkKey.none;
    let text: string;
    try {
      text = readFileSync(file, 'utf8').trim();
    } catch (error) {
      throw new SetupError(
        `cannot read the key file ${file} (${(error as NodeJS.ErrnoException).code}): ${MAKE_A_KEY}`,
      );
    }
    if (!KEY_PATTERN.test(text) || /^0+$/.test(text)) {
      throw new SetupError(`${file} does not hold a network key (64 random hex digits, as UTF-8 text): ${MAKE_A_KEY}`);
    }
    return new NetworkKey(Buffer.from(text, 'hex'));
  }

  derive(purpose: string, salt: Uint8Array = Buffer.alloc(0)): Buffer {
    return Buffer.from(hkdfSync('sha256', this.#secret, salt, `skerry ${purpose}`, KEY_BYTES));
  }

  /** Tells networks apart in public, and gives nothing away. */
  get fingerprint(): string {
    return this.derive('fingerprint').toString('hex', 0, 8);
  }
}
