import { isIP } from 'node:net';
import { systemClock } from '../clock.ts';
import { Recent } from '../recent.ts';
import { isLocalhost, LOOPBACKS, plainAddress } from './address.ts';
import { type Resolve, systemResolve } from './look-ups.ts';

const PATIENCE_MS = 500;
const REMEMBERED_MS = 24 * 3_600_000;

export interface Resolution {
  addresses: string[];
  /** Why the look-up gave none. */
  failure?: string;
}

/**
 * Resolves the names of brokers and managers, anew each time. The name server may be behind the very link that has
 * failed, so while it does not answer, the addresses of last time will do.
 */
export class Resolver {
  readonly #last = new Recent<string[]>(systemClock, REMEMBERED_MS);

  constructor(private readonly lookUp: Resolve = systemResolve) {}

  /** Never rejects. */
  async resolve(host: string): Promise<Resolution> {
    if (isIP(host)) return { addresses: [host] };
    if (isLocalhost(host)) return { addresses: LOOPBACKS };
    const addresses = this.#last.get(host) ?? [];
    return new Promise((resolve) => {
      const patience = addresses.length > 0 ? setTimeout(resolve, PATIENCE_MS, { addresses }).unref() : undefined;
      void this.#ask(host).then((resolution) => {
        clearTimeout(patience);
        resolve(resolution);
      });
    });
  }

  async #ask(name: string): Promise<Resolution> {
    try {
      return { addresses: this.#last.set(name, [...new Set((await this.lookUp(name)).map(plainAddress))]) };
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      // A name server that is down says nothing about the name.
      const addresses = this.#last.set(name, code === 'ENOTFOUND' ? [] : (this.#last.get(name) ?? []));
      return { addresses, failure: code ?? message };
    }
  }
}
