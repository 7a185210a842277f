import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { SetupError } from '../errors.ts';
import { ignore } from '../ignore.ts';
import { type Endpoint, familyOf } from './address.ts';
import { groupOn, multicastInterface } from './interfaces.ts';
import { explainBindError, type PortAdvice } from './listen.ts';

const RECEIVE_BUFFER_BYTES = 4 * 2 ** 20;
const REJOIN_MS = 5000;
const GROUP_ADVICE = { suspect: 'another program', flag: '--group' };

export interface DatagramEvents {
  received(datagram: Buffer, source: RemoteInfo): void;
  /** The group cannot be joined or sent to. This is said once. */
  multicastFailed(reason: string): void;
}

/** A broker's two UDP sockets on one interface: its own, which sends everything, and one that hears the group. */
export class DatagramSockets {
  static async open(
    endpoint: Endpoint,
    group: Endpoint,
    advice: PortAdvice,
    events: DatagramEvents,
  ): Promise<DatagramSockets> {
    const sockets = new DatagramSockets(await bind(endpoint, false, advice), endpoint.host, group, events);
    try {
      await sockets.#join();
    } catch (error) {
      if (!(error instanceof SetupError)) return sockets.#doWithout(error as Error);
      sockets.close();
      throw error;
    }
    return sockets;
  }

  /** Set while the group is joined. */
  #shared: Socket | undefined;
  #rejoin: NodeJS.Timeout | undefined;
  #failed = false;
  #closed = false;

  private constructor(
    private readonly own: Socket,
    private readonly host: string,
    private readonly group: Endpoint,
    private readonly events: DatagramEvents,
  ) {
    own.on('message', events.received);
  }

  get port(): number {
    return this.own.address().port;
  }

  /** Takes an IP address. A datagram that cannot be sent is as one that was lost. */
  send(datagram: Buffer, { host, port }: Endpoint): void {
    if (!this.#closed) this.own.send(datagram, port, host);
  }

  /** Unless the interface was set, the datagram would leave by the default route. */
  multicast(datagram: Buffer): void {
    if (this.#shared) this.own.send(datagram, this.group.port, this.group.host, this.#sent);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#rejoin);
    this.own.close();
    this.#shared?.close();
    this.#shared = undefined;
  }

  async #join(): Promise<void> {
    const { group, host } = this;
    // Bound to the group, the socket is deaf to unicast from elsewhere. Windows only binds to an interface.
    const heard = process.platform === 'win32' ? host : groupOn(group.host, host);
    const shared = await bind({ host: heard, port: group.port }, true, GROUP_ADVICE);
    try {
      // This throws too if the sockets have been closed meanwhile.
      this.own.setMulticastInterface(multicastInterface(host));
      shared.addMembership(group.host, multicastInterface(host));
    } catch (error) {
      shared.close();
      throw error;
    }
    this.#shared = shared.on('message', this.events.received);
  }

  #doWithout(error: Error): this {
    if (this.#closed) return this;
    this.#fail(error);
    this.#rejoin = setTimeout(() => this.#join().catch((again) => this.#doWithout(again)), REJOIN_MS);
    return this;
  }

  /** A full queue says nothing about multicast. */
  readonly #sent = (error: NodeJS.ErrnoException | null): void => {
    if (error && error.code !== 'ENOBUFS') this.#fail(error);
  };

  #fail({ code, message }: NodeJS.ErrnoException): void {
    if (!this.#failed && !this.#closed) this.events.multicastFailed(code ?? message);
    this.#failed = true;
  }
}

async function bind(endpoint: Endpoint, reuseAddr: boolean, advice: PortAdvice): Promise<Socket> {
  const type = familyOf(endpoint.host.replace(/%.*/, '')) === 'ipv6' ? 'udp6' : 'udp4';
  const socket = createSocket({ type, reuseAddr, recvBufferSize: RECEIVE_BUFFER_BYTES });
  try {
    await once(socket.bind(endpoint.port, endpoint.host), 'listening');
  } catch (error) {
    socket.close();
    // A system that will not bind a group has no multicast, which is not for the user to cure.
    const lacksMulticast = reuseAddr && (error as NodeJS.ErrnoException).code === 'EADDRNOTAVAIL';
    throw lacksMulticast ? error : explainBindError(error, endpoint, advice);
  }
  return socket.on('error', ignore);
}
