import { hkdfSync, randomBytes } from 'node:crypto';
import { readKeyFile } from './key-file.ts';

const KEY_BYTES = 32;

/** A secret that all brokers and the manager of a network share. Every other key derives from it. */
export class NetworkKey {
  /** Stands in where no key is given. Everybody knows it, so whoever uses it stays on loopback. */
  static readonly none = new NetworkKey('00'.repeat(KEY_BYTES));

  /** Tells keys apart in public, and gives nothing away. */
  readonly fingerprint: string;
  readonly #secret: Buffer;

  constructor(hex: string) {
    this.#secret = Buffer.from(hex, 'hex');
    this.fingerprint = this.derive('fingerprint').toString('hex', 0, 8);
  }

  /** A new key, as a line of a key file has it. */
  static generate(): string {
    return randomBytes(KEY_BYTES).toString('hex');
  }

  /** The key that a file says to send with. */
  static read(file: string | undefined): NetworkKey {
    return NetworkKey.readAll(file)[0] as NetworkKey;
  }

  static readAll(file: string | undefined): NetworkKey[] {
    return file === undefined ? [NetworkKey.none] : readKeyFile(file).map((hex) => new NetworkKey(hex));
  }

  derive(purpose: string, salt: Uint8Array = Buffer.alloc(0)): Buffer {
    return Buffer.from(hkdfSync('sha256', this.#secret, salt, `skerry ${purpose}`, KEY_BYTES));
  }
}
