import { Resolver as NameServers } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { isLocalhost, LOOPBACKS, plainAddress } from './address.ts';
import { systemClock } from './clock.ts';
import { Names, type Resolution, type Resolve, systemResolve } from './names.ts';

/** How long the system has to itself, and how long before the addresses of last time will do. */
const SYSTEM_ALONE_MS = 200;
const PATIENCE_MS = 500;
const QUERIES = { timeout: 2000, tries: 1 };
const HOSTS_FILE =
  process.platform === 'win32' ? join(process.env.SystemRoot ?? '', 'System32/drivers/etc/hosts') : '/etc/hosts';

/**
 * Resolves the names of brokers and managers, anew each time. Only the system knows all sources of names, but Node
 * runs two of its look-ups at a time, and a dead name holds one for seconds. So a name that is kept waiting is also
 * looked for in ways that need no thread.
 */
export class Resolver {
  readonly #names: Names;
  readonly #detours = new Map<string, Promise<string[]>>();

  constructor(
    system: Resolve = systemResolve,
    private readonly detour: Resolve = resolveWithoutThread,
  ) {
    this.#names = new Names(systemClock, async (name) => [...new Set((await system(name)).map(plainAddress))]);
  }

  /** Never rejects, and may be called at any rate: a name is in one look-up at a time. */
  async resolve(host: string): Promise<Resolution> {
    if (isIP(host)) return { addresses: [host] };
    if (isLocalhost(host)) return { addresses: LOOPBACKS };
    const timers: NodeJS.Timeout[] = [];
    const resolution = await new Promise<Resolution>((resolve) => {
      const offer = (addresses: string[]): void => void (addresses.length > 0 && resolve({ addresses }));
      void this.#names.renew(host).then(resolve);
      timers.push(setTimeout(() => this.#takeDetour(host).then(offer), SYSTEM_ALONE_MS).unref());
      timers.push(setTimeout(() => offer(this.#names.last(host)), PATIENCE_MS).unref());
    });
    timers.forEach(clearTimeout);
    return resolution;
  }

  close(): void {
    this.#names.close();
  }

  #takeDetour(name: string): Promise<string[]> {
    const pending =
      this.#detours.get(name) ??
      this.detour(name)
        .catch(() => [])
        .then((addresses) => {
          this.#detours.delete(name);
          if (addresses.length > 0) this.#names.learn(name, addresses);
          return addresses;
        });
    this.#detours.set(name, pending);
    return pending;
  }
}

/** The hosts file, and then DNS. Names that need a search domain or mDNS are left to the system. */
async function resolveWithoutThread(name: string): Promise<string[]> {
  const listed = addressesIn(await readFile(HOSTS_FILE, 'utf8').catch(() => ''), name);
  if (listed.length > 0 || !name.includes('.') || /\.local\.?$/i.test(name)) return listed;
  // A new one each time has no cache, and reads which servers there are now.
  const servers = new NameServers(QUERIES);
  const answers = await Promise.all([servers.resolve4(name).catch(() => []), servers.resolve6(name).catch(() => [])]);
  return answers.flat().map(plainAddress);
}

function addressesIn(hostsFile: string, name: string): string[] {
  return hostsFile.split('\n').flatMap((line) => {
    const [address = '', ...names] = line.replace(/#.*/, '').trim().toLowerCase().split(/\s+/);
    return isIP(address) && names.includes(name.toLowerCase()) ? [plainAddress(address)] : [];
  });
}
