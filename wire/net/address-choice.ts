import { SetupError } from '../errors.ts';
import { NetworkKey } from '../keys/key.ts';
import { MAKE_A_KEY } from '../keys/key-file.ts';
import { type Family, familyOf, isLinkLocal, isLoopback, isUnspecified, LOOPBACK } from './address.ts';
import { hostAddresses, type Interface, isVirtual } from './interfaces.ts';

export function requireKeyBeyondLoopback(key: NetworkKey, flag: string, host: string | undefined): void {
  if (host === undefined || isLoopback(host) || key !== NetworkKey.none) return;
  throw new SetupError(`${flag} ${host} is beyond loopback, which needs a network key: ${MAKE_A_KEY}`);
}

interface Candidate extends Interface {
  /** How much speaks against its being the LAN. */
  rank: number;
}

/** Picks the address for traffic between brokers, and follows it as the host's network comes, goes and changes. */
export class AddressChoice {
  /** Set while another card, which came up later, is as likely to be the LAN as the one in use. */
  doubt: string | undefined;
  #chosen: Candidate | undefined;

  constructor(
    private readonly key: NetworkKey,
    private readonly wanted: string | undefined,
    private readonly family?: Family,
    private readonly list: () => Interface[] = hostAddresses,
  ) {
    requireKeyBeyondLoopback(key, '--address', wanted);
  }

  /** Undefined while there is none. Throws if there are several, and nothing says which. */
  current(): string | undefined {
    const { wanted } = this;
    if (this.key === NetworkKey.none || (wanted && (isLoopback(wanted) || isUnspecified(wanted)))) {
      return wanted ?? LOOPBACK;
    }
    const all = this.#candidates();
    const chosen = wanted ? (all.find(({ address }) => address === wanted) ?? this.#kept(all)) : this.#best(all);
    this.#chosen = chosen ?? this.#chosen;
    return chosen?.address;
  }

  /** What there is to wait for, when there is no address. */
  get missing(): string {
    const awaited = this.#chosen?.name ?? this.wanted;
    const kind = this.family?.replace('ip', 'IP') ?? 'network';
    return awaited ? `${awaited} is not up on this host` : `this host has no ${kind} address`;
  }

  /** The best first. */
  #candidates(): Candidate[] {
    return this.list()
      .filter(({ address, loopback }) => !loopback && familyOf(address) === (this.family ?? familyOf(address)))
      .map((one) => ({ ...one, rank: rankOf(one) }))
      .sort((a, b) => a.rank - b.rank || Number(a.shortLived ?? false) - Number(b.shortLived ?? false));
  }

  /** The address chosen before, or what has taken its place on the same card. */
  #kept(all: Candidate[]): Candidate | undefined {
    const { name, address: before = '' } = this.#chosen ?? {};
    const onCard = all.filter((one) => one.name === name && familyOf(one.address) === familyOf(before));
    return all.find(({ address, shortLived }) => address === before && !shortLived) ?? onCard[0];
  }

  #best(all: Candidate[]): Candidate | undefined {
    const real = all.filter((one) => !isVirtual(one));
    const [first] = real;
    const equals = real.filter(({ rank }) => rank === first?.rank);
    // No tunnel leads to a LAN, so one is as good as another.
    const inDoubt = !first?.pointToPoint && equals.some(({ name }) => name !== first?.name);
    const choices = equals.map(({ name, address }) => `${address} (${name})`).join(', ');
    const doubt = `this host is on several networks: pass --address with one of ${choices}`;
    const kept = this.#kept(real);
    const before = kept ?? (this.#chosen?.pointToPoint ? undefined : this.#chosen);
    this.doubt = inDoubt && kept ? `using ${kept.address}, which came up first, but ${doubt}` : undefined;
    // Interfaces come up in any order, so what was taken for want of a better one gives way. A card that is down is
    // waited for: on another, this broker would found a second cluster of its name.
    if (before) return first && !inDoubt && first.rank < before.rank ? first : kept;
    if (inDoubt) throw new SetupError(doubt);
    return first;
  }
}

/** Each drawback outweighs all after it. A link-local address is what a card gives itself when nothing else does. */
function rankOf({ address, pointToPoint = false }: Interface): number {
  const drawbacks = [isLinkLocal(address), pointToPoint, familyOf(address) === 'ipv6'];
  return drawbacks.reduce((rank, drawback) => 2 * rank + Number(drawback), 0);
}
