import { networkInterfaces } from 'node:os';
import { isLoopback, LOOPBACK } from './address.ts';
import { SetupError } from './errors.ts';
import { NetworkKey } from './key.ts';
import { MAKE_A_KEY } from './key-file.ts';

/** Bridges that container and virtual machine tools add to a host. They lead to no other host. */
const VIRTUAL =
  /^(docker(\d+|_gwbridge)|br-[\da-f]{12}|(virbr|cni|cni-podman|podman|lxcbr|lxdbr|incusbr|vmnet|vboxnet)\d+|flannel\.\d+|cali[\da-f]{11}|vEthernet \((WSL.*|Default Switch|nat)\))$/;

export interface Interface {
  name: string;
  address: string;
}

/** The IPv4 addresses of this host that are up, loopback aside. */
export function hostInterfaces(): Interface[] {
  return Object.entries(networkInterfaces()).flatMap(([name, addresses = []]) =>
    addresses
      .filter(({ family, internal }) => family === 'IPv4' && !internal)
      .map(({ address }) => ({ name, address })),
  );
}

export function requireKeyBeyondLoopback(key: NetworkKey, flag: string, host: string | undefined): void {
  if (host === undefined || isLoopback(host) || key !== NetworkKey.none) return;
  throw new SetupError(`${flag} ${host} is beyond loopback, which needs a network key: ${MAKE_A_KEY}`);
}

/** Picks the address for traffic between brokers, and follows it as the host's network comes, goes and changes. */
export class AddressChoice {
  #chosen: Interface | undefined;

  constructor(
    private readonly key: NetworkKey,
    private readonly wanted: string | undefined,
    private readonly list: () => Interface[] = hostInterfaces,
  ) {
    requireKeyBeyondLoopback(key, '--address', wanted);
  }

  /** Undefined while there is none. Throws if there are several, and nothing says which. */
  current(): string | undefined {
    if (this.key === NetworkKey.none || (this.wanted && isLoopback(this.wanted))) return this.wanted ?? LOOPBACK;
    const all = this.list();
    const chosen =
      all.find(({ address }) => address === (this.wanted ?? this.#chosen?.address)) ??
      (this.#chosen ? all.find(({ name }) => name === this.#chosen?.name) : this.#onlyCandidate(all));
    this.#chosen = chosen ?? this.#chosen;
    return chosen?.address;
  }

  /** What there is to wait for, when there is no address. */
  get missing(): string {
    const awaited = this.#chosen?.name ?? this.wanted;
    return awaited ? `${awaited} is not up on this host` : 'this host has no network address';
  }

  #onlyCandidate(all: Interface[]): Interface | undefined {
    if (this.wanted) return undefined;
    const real = all.filter(({ name }) => !VIRTUAL.test(name));
    // A link-local address is what a card gives itself when nothing else does.
    const assigned = real.filter(({ address }) => !address.startsWith('169.254.'));
    const candidates = assigned.length > 0 ? assigned : real;
    if (new Set(candidates.map(({ name }) => name)).size <= 1) return candidates[0];
    const choices = candidates.map(({ name, address }) => `${address} (${name})`).join(', ');
    throw new SetupError(`this host is on several networks: pass --address with one of ${choices}`);
  }
}
