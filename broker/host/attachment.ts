import { SetupError } from '../../wire/errors.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { type Endpoint, type Family, familyOf, LOOPBACK, parseEndpoint } from '../../wire/net/address.ts';
import { AddressChoice, requireKeyBeyondLoopback } from '../../wire/net/address-choice.ts';
import { AddressFollower } from '../../wire/net/address-follower.ts';
import { Resolver } from '../../wire/net/resolver.ts';
import type { Logger } from '../../wire/program/logger.ts';
import type { BrokerSettings } from '../settings.ts';
import { AdvertisedAddresses } from './advertised.ts';
import type { HostNetwork } from './network.ts';

/** The IPv6 group is of the transient kind, and its scope is one link. */
export const STANDARD_GROUPS: Record<Family, Endpoint> = {
  ipv4: { host: '239.255.77.77', port: 7702 },
  ipv6: { host: 'ff12::7777', port: 7702 },
};

/** Keeps a broker on this host's addresses: the bound one, and those of its own that it advertises. */
export class Attachment {
  readonly resolver = new Resolver();
  readonly #advertised: AdvertisedAddresses;
  readonly #choice: AddressChoice;
  readonly #group: Endpoint | undefined;
  #follower: AddressFollower | undefined;
  #linkPort: number | undefined;

  constructor(
    private readonly settings: BrokerSettings,
    key: NetworkKey,
    private readonly logger: Logger,
  ) {
    const { address, advertise, group } = settings;
    this.#advertised = new AdvertisedAddresses(advertise, this.resolver, logger);
    this.#group = parseEndpoint(group ?? '');
    const family = this.#group && familyOf(this.#group.host);
    this.#choice = new AddressChoice(key, address, family);
    for (const one of advertise) requireKeyBeyondLoopback(key, '--advertise', parseEndpoint(one)?.host);
    const fixed = address ?? (key === NetworkKey.none ? LOOPBACK : undefined);
    if (fixed && family && family !== familyOf(fixed)) {
      throw new SetupError(`--group ${group} and the address ${fixed} must be both IPv4 or both IPv6: change one`);
    }
    // A host on several networks is refused before anything is opened.
    this.#choice.current();
  }

  get problems(): string[] {
    return [this.#follower?.problem ?? [], this.#advertised.problems].flat();
  }

  /** Those on which other brokers are taken. */
  get ports(): number[] {
    return [this.#linkPort ?? [], this.#advertised.ports].flat();
  }

  /** `bound` is called with each address that the network is bound to, and its result when that is given up. */
  start(network: HostNetwork, bound: (host: string) => (() => void) | undefined): Promise<void> {
    this.#follower = new AddressFollower(this.#choice, this.logger, async (host) => {
      const group = this.#group ?? STANDARD_GROUPS[familyOf(host)];
      const links = await network.bind({ host, port: this.settings.linkPort }, group);
      this.#linkPort = links.endpoint.port;
      const stopFollowing = await this.#advertised.follow({
        bound: links.endpoint,
        listen: (endpoint) => network.takeLinks(endpoint, '--advertise'),
      });
      const unbound = bound(host);
      return () => {
        this.#linkPort = undefined;
        unbound?.();
        stopFollowing();
        links.close();
      };
    });
    return this.#follower.start();
  }

  stop(): void {
    this.#follower?.stop();
  }
}

/** Refuses settings that need a key and have none, and a key without a cluster's name. */
export function requireFittingKey({ cluster, manager, peer }: BrokerSettings, key: NetworkKey): void {
  requireKeyBeyondLoopback(key, '--manager', manager && parseEndpoint(manager)?.host);
  for (const address of peer) requireKeyBeyondLoopback(key, '--peer', parseEndpoint(address)?.host);
  if (key !== NetworkKey.none && cluster === undefined) {
    throw new SetupError("with a network key the cluster needs a name: pass --cluster with this site's name");
  }
}
