/** What a listener knows of whoever has connected. */
export interface Visitor {
  /** An IP address. */
  address: string;
  /** The listener is bound to loopback. */
  local: boolean;
  /** The common name of a client certificate that the listener has verified. */
  certified?: string;
  /** The lane whose own port this is. */
  lane?: string;
}

export interface Credentials extends Visitor {
  username?: string;
  password?: Buffer;
}

/** Who has logged in. It is plain data, so that one broker can vouch for it to another. */
export interface Login {
  /** Null is anonymous. */
  user: string | null;
  /** Names what it was let in by. The login ends when that changes. */
  proof: string;
}

/** What a member knows of a client that it pipes to another. */
export interface Voucher extends Login, Pick<Visitor, 'lane'> {
  /** The name that it goes by, though it may be anonymous. */
  alias?: string;
}

export type Denial = 'bad-credentials' | 'not-authorized' | 'too-many-attempts' | 'busy';

/** What one client may do, by the rules as they are at each call. The first two are asked for every message. */
export interface Permit {
  mayPublish(topic: string): boolean;
  mayReceive(topic: string): boolean;
  /** Whether it may receive any topic that the filter matches. */
  maySubscribe(filter: string): boolean;
  /** Whether it may receive them all. Otherwise it would swallow some of a shared group's messages. */
  mayShare(filter: string): boolean;
}
