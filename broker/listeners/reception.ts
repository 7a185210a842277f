import type { Socket } from 'node:net';
import { type Server, TLSSocket } from 'node:tls';
import { ignore } from '../../wire/ignore.ts';
import { plainAddress } from '../../wire/net/address.ts';
import type { Stream } from '../../wire/net/network.ts';
import type { RateLimitedLog } from '../../wire/program/rate-limited-log.ts';
import type { Visitor } from '../access/permit.ts';
import { clientOf } from './certificates.ts';
import { Handshakes } from './handshakes.ts';

export type Accept = (stream: Stream, visitor: Visitor) => void;

/** Takes one listener's connections from their first byte to the door. */
export class Reception {
  readonly handshakes = new Handshakes();

  constructor(
    readonly local: boolean,
    private readonly warnings: RateLimitedLog,
    private readonly accept: Accept,
  ) {}

  /** Undefined for a client whose certificate does not verify. */
  identify(socket: Socket): Visitor | undefined {
    const visitor = { address: plainAddress(socket.remoteAddress ?? ''), local: this.local };
    const { name, fault } = socket instanceof TLSSocket ? clientOf(socket) : {};
    if (fault === undefined) return name === undefined ? visitor : { ...visitor, certified: name };
    this.warn(visitor, `its certificate does not verify (${fault}); it needs a valid one from --tls-client-ca`);
    return undefined;
  }

  /** Hands on a socket that carries MQTT as it is. */
  receive(socket: Socket): void {
    const visitor = this.identify(socket);
    if (visitor) this.admit(socket, socket, visitor);
    else socket.destroy();
  }

  admit(socket: Socket, stream: Stream, visitor: Visitor): void {
    this.handshakes.finish(socket);
    this.accept(stream, visitor);
  }

  /** Logs a TLS server's failed handshakes, and keeps a client from changing its certificate after one. */
  guard<S extends Server>(server: S): S {
    server.prependListener('secureConnection', (socket: TLSSocket) =>
      socket.on('error', ignore).disableRenegotiation(),
    );
    server.prependListener('tlsClientError', (error: NodeJS.ErrnoException, socket: TLSSocket) => {
      const address = plainAddress(socket.remoteAddress ?? 'an unknown host');
      if (error.code?.startsWith('ERR_SSL_')) {
        this.warn({ address }, `TLS failed (${error.code}); it must speak TLS 1.2 or later, and trust --tls-cert`);
      }
      socket.destroy();
    });
    return server;
  }

  warn({ address }: { address: string }, reason: string): void {
    this.warnings.warn(`listener ${address}`, `closing a connection from ${address}: ${reason}`);
  }
}
