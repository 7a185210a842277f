import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { SetupError } from '../errors.ts';
import { ignore } from '../ignore.ts';
import type { Endpoint } from './address.ts';

/** What to tell a user whose port cannot be had. */
export interface PortAdvice {
  /** Who is likely to hold it. */
  suspect: string;
  /** Or else a key of the config file. */
  flag: string;
}

export interface Listening {
  endpoint: Endpoint;
  /** Stops listening, and drops the connections that are left. */
  close(): void;
}

export interface Listener extends Listening {
  /** Stops listening, and leaves the connections alone. */
  retire(): void;
}

const spared = new WeakSet<Socket>();

/** Leaves this connection open when its port closes, for a last answer. It does not keep the process alive. */
export function spare(socket: Socket): void {
  spared.add(socket.unref());
}

export function explainBindError(error: unknown, { host, port }: Endpoint, { suspect, flag }: PortAdvice): unknown {
  const verb = flag.startsWith('--') ? 'pass' : 'replace';
  switch ((error as NodeJS.ErrnoException).code) {
    case 'EADDRINUSE':
      return new SetupError(`port ${port} is in use (${suspect}?): stop it or ${verb} ${flag}`);
    case 'EACCES':
      return new SetupError(`this user may not use port ${port}: ${verb} ${flag} with a port above 1023`);
    case 'EADDRNOTAVAIL':
      return new SetupError(`cannot listen on ${host}, which is not an address of this host: give one that is`);
    case 'EAFNOSUPPORT':
      return new SetupError(`cannot listen on ${host}, since this host has no IPv6: give an IPv4 address`);
    default:
      return error;
  }
}

export async function listen(server: Server, endpoint: Endpoint, advice: PortAdvice): Promise<Listener> {
  const sockets = new Set<Socket>();
  function forget(this: Socket): void {
    sockets.delete(this);
  }
  server.on('connection', (socket: Socket) => {
    sockets.add(socket.on('close', forget).on('error', ignore));
  });
  try {
    await once(server.listen({ ...endpoint, backlog: 8192 }), 'listening');
  } catch (error) {
    throw explainBindError(error, endpoint, advice);
  }
  // An accept that fails, for want of descriptors say, must not end the process.
  server.on('error', ignore);
  return {
    endpoint: { host: endpoint.host, port: (server.address() as AddressInfo).port },
    retire: () => void server.close(),
    close() {
      server.close();
      for (const socket of sockets) if (!spared.has(socket)) socket.destroy();
    },
  };
}
