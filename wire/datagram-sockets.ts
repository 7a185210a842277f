import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { type Endpoint, parseEndpoint } from './address.ts';
import { ignore } from './ignore.ts';
import { explainBindError, type PortAdvice } from './listen.ts';

const RECEIVE_BUFFER_BYTES = 4 * 2 ** 20;

/** A broker's two UDP sockets on one interface: its own, which sends everything, and one that hears the group. */
export class DatagramSockets {
  static async open(
    endpoint: Endpoint,
    group: Endpoint,
    advice: PortAdvice,
    received: (datagram: Buffer, source: RemoteInfo) => void,
  ): Promise<DatagramSockets> {
    const own = await bind(endpoint, false, advice);
    let shared: Socket | undefined;
    try {
      // Bound to the group, the socket is deaf to unicast from elsewhere. Windows only binds to an interface.
      const host = process.platform === 'win32' ? endpoint.host : group.host;
      shared = await bind({ host, port: group.port }, true, { suspect: 'another program', flag: '--group' });
      shared.addMembership(group.host, endpoint.host);
      own.setMulticastInterface(endpoint.host);
    } catch (error) {
      own.close();
      shared?.close();
      throw error;
    }
    return new DatagramSockets(own.on('message', received), shared.on('message', received), group);
  }

  private constructor(
    private readonly own: Socket,
    private readonly shared: Socket,
    private readonly group: Endpoint,
  ) {}

  get port(): number {
    return this.own.address().port;
  }

  /** Sends to one broker, or else to the group. A datagram that cannot be sent is as one that was lost. */
  send(datagram: Buffer, address?: string): void {
    const to = address === undefined ? this.group : parseEndpoint(address);
    if (to) this.own.send(datagram, to.port, to.host);
  }

  close(): void {
    this.own.close();
    this.shared.close();
  }
}

async function bind(endpoint: Endpoint, reuseAddr: boolean, advice: PortAdvice): Promise<Socket> {
  const socket = createSocket({ type: 'udp4', reuseAddr, recvBufferSize: RECEIVE_BUFFER_BYTES });
  try {
    await once(socket.bind(endpoint.port, endpoint.host), 'listening');
  } catch (error) {
    socket.close();
    throw explainBindError(error, endpoint, advice);
  }
  return socket.on('error', ignore);
}
