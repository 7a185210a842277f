import type { RemoteInfo } from 'node:dgram';
import { type Endpoint, formatEndpoint, isLoopback } from '../wire/address.ts';
import { DatagramSockets } from '../wire/datagram-sockets.ts';
import type { Keyring } from '../wire/keyring.ts';
import type { DialOutcome, Location, Network, NetworkListener } from '../wire/network.ts';
import type { Rejections } from '../wire/rejections.ts';
import type { Seal } from '../wire/seal.ts';
import { SecureStreams } from '../wire/secure-streams.ts';

/** With the seal and the IP and UDP headers, these fit an MTU of 1400, and the smallest limit of any loopback. */
const LAN_DATAGRAM_BYTES = 1320;
const LOOPBACK_DATAGRAM_BYTES = 9000;

const ADVICE = { suspect: 'another broker', flag: '--link-port' };

/** The network as a broker on a real host has it: sealed UDP datagrams and TLS streams, on one address at a time. */
export class HostNetwork implements Network {
  location: Location | undefined;
  #listener: NetworkListener | undefined;
  #sockets: DatagramSockets | undefined;
  readonly #streams: SecureStreams;

  constructor(
    private readonly keys: Keyring,
    private readonly seal: Seal,
    private readonly rejections: Rejections,
  ) {
    this.#streams = new SecureStreams(keys, (source) => rejections.link(source));
  }

  /** Opens the sockets, and gives the function that closes them. */
  async bind(endpoint: Endpoint, group: Endpoint): Promise<() => void> {
    const { host } = endpoint;
    const loopback = isLoopback(host);
    const links = await this.#streams.listen(endpoint, ADVICE, (stream) =>
      this.#listener ? this.#listener.accepted(stream) : stream.destroy(),
    );
    const sockets = await DatagramSockets.open(endpoint, group, ADVICE, (datagram, source) => {
      // The group's socket also hears interfaces on which some other program has joined.
      if (isLoopbackSource(source) === loopback) this.#receive(datagram, source);
    }).catch((error) => {
      links.close();
      throw error;
    });
    this.#sockets = sockets;
    this.#move({
      address: formatEndpoint(links.endpoint),
      lan: formatEndpoint({ host, port: sockets.port }),
      maxDatagramBytes: loopback ? LOOPBACK_DATAGRAM_BYTES : LAN_DATAGRAM_BYTES,
    });
    return () => {
      this.#sockets = undefined;
      sockets.close();
      links.close();
      this.#move(undefined);
    };
  }

  listen(listener: NetworkListener): void {
    this.#listener = listener;
  }

  multicast(payload: Buffer): void {
    this.#sockets?.send(this.seal.close(payload));
  }

  unicast(payload: Buffer, lan: string): void {
    this.#sockets?.send(this.seal.close(payload), lan);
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
    if (opened.verdict === 'rejected') this.rejections.datagram(address, opened.reason);
    if (opened.verdict !== 'genuine') return;
    this.keys.usedBy(address, opened.key);
    this.#listener?.datagram(opened.sender, opened.payload, `${address}:${port}`);
  }
}

function isLoopbackSource({ address }: RemoteInfo): boolean {
  return address.startsWith('127.');
}
