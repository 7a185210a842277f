import { constants } from 'node:crypto';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { type Endpoint, isLoopback, parseEndpoint } from './address.ts';
import { ignore } from './ignore.ts';
import { NetworkKey } from './key.ts';
import type { Keyring } from './keyring.ts';
import { type Listening, listen, type PortAdvice } from './listen.ts';
import type { Dialer, DialOutcome, Stream } from './network.ts';

const HANDSHAKE_MS = 10_000;
const TLS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;
const PURPOSE = 'links';

/**
 * Streams over TLS 1.3 with a pre-shared key: whoever completes the handshake holds a network key, which the caller
 * names by its fingerprint. A stream ends when its key leaves the keyring, since nothing shows who has the others.
 */
export class SecureStreams implements Dialer {
  readonly #keyOf = new Map<TLSSocket, NetworkKey>();

  constructor(
    private readonly keys: Keyring,
    private readonly rejected: (source: string) => void,
  ) {
    keys.watchers.add(() => {
      for (const [socket, { fingerprint }] of this.#keyOf) {
        if (!keys.find(fingerprint)) socket.destroy(new Error('its key was removed'));
      }
    });
  }

  listen(endpoint: Endpoint, advice: PortAdvice, accepted: (stream: Stream) => void): Promise<Listening> {
    const server = createServer({
      ...TLS,
      // A ticket would let its holder back in without any key.
      secureOptions: constants.SSL_OP_NO_TICKET,
      noDelay: true,
      handshakeTimeout: HANDSHAKE_MS,
      // A caller whose key is unknown fails against any other, and is told so by an alert.
      pskCallback: (socket, identity) => this.#use(socket, this.keys.find(identity) ?? this.keys.first),
    });
    server.on('secureConnection', (socket) => {
      const key = this.#keyOf.get(socket.on('error', ignore));
      if (!key) return void socket.destroy();
      this.keys.usedBy(socket.remoteAddress ?? 'an unknown host', key);
      accepted(socket);
    });
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      if (isRefusal(error)) this.rejected(socket.remoteAddress ?? 'an unknown host');
      socket.destroy();
    });
    return listen(server, endpoint, advice);
  }

  /** Tries each key in turn, so that a site that has missed the start of a rotation can still be called. */
  dial(address: string, outcome: DialOutcome): () => void {
    const endpoint = parseEndpoint(address);
    if (!endpoint || (this.keys.first === NetworkKey.none && !isLoopback(endpoint.host))) {
      const refusal = setImmediate(() => outcome.failed('it is not an address that may be dialled'));
      return () => clearImmediate(refusal);
    }
    const tried = new Set<string>();
    const attempt = (key: NetworkKey): (() => void) => {
      tried.add(key.fingerprint);
      return this.#connect(endpoint, key, outcome, (error) => {
        const next = this.keys.all.find(({ fingerprint }) => !tried.has(fingerprint));
        if (!isRefusal(error)) outcome.failed(error.code ?? error.message);
        else if (next) cancel = attempt(next);
        else outcome.failed('it has another network key');
      });
    };
    let cancel = attempt(this.keys.first);
    return () => cancel();
  }

  #connect(
    endpoint: Endpoint,
    key: NetworkKey,
    outcome: DialOutcome,
    failed: (error: NodeJS.ErrnoException) => void,
  ): () => void {
    const socket = connect({
      ...TLS,
      ...endpoint,
      pskCallback: () => ({ psk, identity: key.fingerprint }),
      // A server that shows a certificate has not used the key. With no authority trusted, none passes.
      ca: [],
      rejectUnauthorized: true,
      checkServerIdentity: (_host, certificate) => (certificate.raw ? new Error('it is not Skerry') : undefined),
    });
    const psk = this.#use(socket, key);
    const deadline = setTimeout(() => socket.destroy(new Error('no answer')), HANDSHAKE_MS);
    const settle = (): TLSSocket => {
      clearTimeout(deadline);
      return socket.off('error', fail);
    };
    const fail = (error: Error): void => {
      settle().destroy();
      failed(error);
    };
    socket.setNoDelay(true).on('error', ignore).on('error', fail);
    socket.once('secureConnect', () => {
      this.keys.usedBy(endpoint.host, key);
      outcome.connected(settle());
    });
    return () => void settle().destroy();
  }

  /** Ties a socket to a key from before its handshake ends, and gives the secret for that. */
  #use(socket: TLSSocket, key: NetworkKey): Buffer {
    if (!this.#keyOf.has(socket)) socket.once('close', () => this.#keyOf.delete(socket));
    this.#keyOf.set(socket, key);
    return key.derive(PURPOSE);
  }
}

function isRefusal({ code }: NodeJS.ErrnoException): boolean {
  return code?.startsWith('ERR_SSL_') ?? false;
}
