import type { Socket } from 'node:net';

interface HandshakeLimits {
  deadlineMs: number;
  most: number;
}

const LIMITS: HandshakeLimits = { deadlineMs: 10_000, most: 10_000 };

/** Bounds the connections that have yet to finish their TLS handshake or HTTP upgrade, in time and in number. */
export class Handshakes {
  /** Oldest first. */
  readonly #pending = new Map<string, { socket: Socket; deadline: NodeJS.Timeout }>();

  constructor(private readonly limits = LIMITS) {}

  begin(socket: Socket): void {
    const ends = endsOf(socket);
    this.#drop(ends);
    // The oldest goes, so that sockets that never finish cannot keep out those that would.
    if (this.#pending.size >= this.limits.most) this.#drop(this.#pending.keys().next().value as string);
    this.#pending.set(ends, { socket, deadline: setTimeout(() => this.#drop(ends), this.limits.deadlineMs) });
    socket.once('close', () => {
      if (this.#pending.get(ends)?.socket === socket) this.#forget(ends);
    });
  }

  /** Takes the socket that began, or the TLS socket on top of it. */
  finish(socket: Socket): void {
    if (this.#pending.size > 0) this.#forget(endsOf(socket));
  }

  #drop(ends: string): void {
    this.#pending.get(ends)?.socket.destroy();
    this.#forget(ends);
  }

  #forget(ends: string): void {
    clearTimeout(this.#pending.get(ends)?.deadline);
    this.#pending.delete(ends);
  }
}

/** Node has no public way from a TLS socket to the one beneath it, but they have the same ends. */
function endsOf({ localAddress, localPort, remoteAddress, remotePort }: Socket): string {
  return `${localAddress}:${localPort} ${remoteAddress}:${remotePort}`;
}
