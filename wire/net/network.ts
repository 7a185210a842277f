// All that protocol code knows of the network, so that a simulator can stand in. Addresses are HOST:PORT.

/** The part of a socket that Skerry uses. Errors show only as `close`. */
export interface Stream {
  readonly writableLength: number;
  write(bytes: Buffer): boolean;
  end(): void;
  destroy(): void;
  pause(): void;
  resume(): void;
  on(event: 'data', listener: (bytes: Buffer) => void): void;
  on(event: 'close' | 'drain', listener: () => void): void;
}

export interface DialOutcome {
  connected(stream: Stream): void;
  failed(reason: string): void;
}

export interface Dialer {
  /** Opens an authenticated stream. The result cancels the attempt, after which there is no outcome. */
  dial(address: string, outcome: DialOutcome): () => void;
}

/** Where other brokers reach this one. */
export interface Location {
  /** For links. */
  address: string;
  /** For datagrams. */
  lan: string;
  maxDatagramBytes: number;
}

export interface NetworkListener {
  /** An authenticated datagram of this cluster, from the broker with that incarnation. */
  datagram(sender: string, payload: Buffer, source: string): void;
  accepted(stream: Stream): void;
  /** The location appeared, changed or went. */
  moved(): void;
}

export interface Network extends Dialer {
  /** Undefined while the host has no address. */
  readonly location: Location | undefined;
  listen(listener: NetworkListener): void;
  multicast(payload: Buffer): void;
  unicast(payload: Buffer, lan: string): void;
}
