import { systemClock } from '../clock.ts';
import { SetupError } from '../errors.ts';
import { FileWatch } from '../program/file-watch.ts';
import type { Logger } from '../program/logger.ts';
import { RateLimitedLog } from '../program/rate-limited-log.ts';
import { NetworkKey } from './key.ts';

/** The network keys in use. All are accepted, and the first is used to send, so a key can change with no downtime. */
export class Keyring {
  /** Told after each change. */
  readonly watchers = new Set<() => void>();
  #keys: NetworkKey[];
  #warnings: RateLimitedLog | undefined;
  #watch: FileWatch | undefined;

  constructor(private readonly file: string | undefined) {
    this.#keys = NetworkKey.readAll(file);
  }

  get first(): NetworkKey {
    return this.#keys[0] as NetworkKey;
  }

  get all(): readonly NetworkKey[] {
    return this.#keys;
  }

  get fingerprints(): string[] {
    return this.#keys.map(({ fingerprint }) => fingerprint);
  }

  find(fingerprint: string): NetworkKey | undefined {
    return this.#keys.find((key) => key.fingerprint === fingerprint);
  }

  /** Logs the keys, and keeps them in step with their file. Gives the function that stops it. */
  follow(logger: Logger): () => void {
    if (this.file === undefined) return () => {};
    this.#warnings = new RateLimitedLog(systemClock, logger);
    logger.info(describeKeys(this.fingerprints));
    this.#watch = new FileWatch([this.file], () => {
      try {
        if (this.reread()) logger.info(describeKeys(this.fingerprints));
      } catch (error) {
        if (!(error instanceof SetupError)) throw error;
        // The cure at a start, a new key, would cut a running program off.
        const cause = error.message.slice(0, error.message.lastIndexOf(': '));
        logger.warn(`keeping the keys in use (${this.fingerprints.join(', ')}): ${cause}: copy the key file again`);
      }
    });
    return () => this.#watch?.stop();
  }

  /** Has a followed file read again, also if it seems unchanged. */
  touch(): void {
    this.#watch?.touch();
  }

  /** True if the keys have changed. If it throws, they have not. */
  reread(): boolean {
    const before = this.fingerprints.join();
    this.#keys = NetworkKey.readAll(this.file);
    if (this.fingerprints.join() === before) return false;
    for (const watcher of this.watchers) watcher();
    return true;
  }

  /** Shows the operator which hosts are at another step of a rotation. */
  usedBy(host: string, { fingerprint }: NetworkKey): void {
    const own = this.first.fingerprint;
    if (fingerprint === own) return;
    this.#warnings?.warn(
      `${host} ${fingerprint}`,
      `${host} uses key ${fingerprint}, and this host sends with ${own}: remove neither until both have one key file`,
    );
  }
}

export function describeKeys([first, ...others]: string[]): string {
  return `sending with key ${first}, and accepting ${others.length > 0 ? `also ${others.join(', ')}` : 'no other'}`;
}
