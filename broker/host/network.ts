import type { RemoteInfo } from 'node:dgram';
import { systemClock } from '../../wire/clock.ts';
import type { Keyring } from '../../wire/keys/keyring.ts';
import type { Rejections } from '../../wire/keys/rejections.ts';
import type { Seal } from '../../wire/keys/seal.ts';
import { SecureStreams } from '../../wire/keys/secure-streams.ts';
import { PROTOCOL_VERSION } from '../../wire/link/frames.ts';
import { type Endpoint, familyOf, formatEndpoint, isLoopback } from '../../wire/net/address.ts';
import { DatagramSockets } from '../../wire/net/datagram-sockets.ts';
import { Destinations } from '../../wire/net/destinations.ts';
import type { Listening } from '../../wire/net/listen.ts';
import type { DialOutcome, Location, Network, NetworkListener, Stream } from '../../wire/net/network.ts';
import type { Resolver } from '../../wire/net/resolver.ts';
import type { Logger } from '../../wire/program/logger.ts';
import { Recent } from '../../wire/recent.ts';

/** With the seal and the IP and UDP headers, these fit an MTU of 1400, and the smallest limit of any loopback. */
const LAN_DATAGRAM_BYTES = { ipv4: 1320, ipv6: 1300 };
const LOOPBACK_DATAGRAM_BYTES = 9000;

const CALLER_REMEMBERED_MS = 30 * 24 * 3_600_000;

const ADVICE = { suspect: 'another broker', flag: '--link-port' };

/** The network as a broker on a real host has it: sealed UDP datagrams and TLS streams, on one address at a time. */
export class HostNetwork implements Network {
  location: Location | undefined;
  /** Takes the streams on which another broker's doctor asks to be called back. */
  askedToCallBack: (stream: Stream, host: string) => void = (stream) => stream.destroy();
  readonly #callers = new Recent<true>(systemClock, CALLER_REMEMBERED_MS);
  #listener: NetworkListener | undefined;
  #sockets: DatagramSockets | undefined;
  #destinations: Destinations | undefined;
  readonly #streams: SecureStreams;

  constructor(
    private readonly keys: Keyring,
    private readonly seal: Seal,
    readonly rejections: Rejections,
    private readonly resolver: Resolver,
    private readonly logger: Logger,
  ) {
    const rejected = (source: string, fingerprint: string | undefined): void => {
      rejections.link(source);
      if (fingerprint) rejections.stranger(source, fingerprint);
    };
    this.#streams = new SecureStreams(keys, rejected, resolver);
  }

  /** Whether a broker has called from this address, which is then behind no NAT. */
  wasCalledFrom(host: string): boolean {
    return this.#callers.get(host) ?? false;
  }

  /** Opens the sockets. The result has the endpoint for links, and closes them all. */
  async bind(endpoint: Endpoint, group: Endpoint): Promise<Listening> {
    const { host } = endpoint;
    const loopback = isLoopback(host);
    const links = await this.takeLinks(endpoint, ADVICE.flag);
    const sockets = await DatagramSockets.open(endpoint, group, ADVICE, {
      received: (datagram, source) => {
        // The group's socket also hears interfaces on which some other program has joined.
        if (isLoopbackSource(source) === loopback) this.#receive(datagram, source);
      },
      multicastFailed: (reason) =>
        this.logger.warn(
          `multicast does not work on ${host} (${reason}): if the cluster has other brokers, name one with --peer`,
        ),
    }).catch((error) => {
      links.close();
      throw error;
    });
    this.#sockets = sockets;
    this.#destinations = new Destinations(host, this.resolver, (address, reason) =>
      this.logger.warn(`cannot send to ${address} (${reason}): check --peer and --address`),
    );
    this.#move({
      address: formatEndpoint(links.endpoint),
      lan: formatEndpoint({ host, port: sockets.port }),
      maxDatagramBytes: loopback ? LOOPBACK_DATAGRAM_BYTES : LAN_DATAGRAM_BYTES[familyOf(host)],
    });
    return {
      endpoint: links.endpoint,
      close: () => {
        this.#sockets = undefined;
        this.#destinations = undefined;
        sockets.close();
        links.close();
        this.#move(undefined);
      },
    };
  }

  /** `flag` is the one that sets the port. */
  takeLinks(endpoint: Endpoint, flag: string): Promise<Listening> {
    return this.#streams.listen(endpoint, { ...ADVICE, flag }, (stream, { host, wantsCallBack }) => {
      this.rejections.accepted(host);
      this.#callers.set(host, true);
      if (wantsCallBack) this.askedToCallBack(stream, host);
      else if (this.#listener) this.#listener.accepted(stream);
      else stream.destroy();
    });
  }

  listen(listener: NetworkListener): void {
    this.#listener = listener;
  }

  multicast(payload: Buffer): void {
    this.#sockets?.multicast(this.seal.close(payload));
  }

  unicast(payload: Buffer, lan: string): void {
    const datagram = this.seal.close(payload);
    for (const endpoint of this.#destinations?.of(lan) ?? []) this.#sockets?.send(datagram, endpoint);
  }

  dial(address: string, outcome: DialOutcome): () => void {
    return this.#streams.dial(address, outcome);
  }

  #move(location: Location | undefined): void {
    this.location = location;
    this.#listener?.moved();
  }

  #receive(datagram: Buffer, { address, port }: RemoteInfo): void {
    const opened = this.seal.open(datagram);
    if (opened.verdict === 'rejected') {
      this.rejections.datagram(address, opened.reason);
      if (datagram[0] === PROTOCOL_VERSION) this.rejections.stranger(address);
    }
    if (opened.verdict !== 'genuine') return;
    this.rejections.accepted(address);
    this.keys.usedBy(address, opened.key);
    this.#listener?.datagram(opened.sender, opened.payload, formatEndpoint({ host: address, port }));
  }
}

/** Quicker than `isLoopback`, for an address as the system spells it. */
function isLoopbackSource({ address }: RemoteInfo): boolean {
  return address.startsWith('127.') || address === '::1';
}
