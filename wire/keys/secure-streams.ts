import { constants } from 'node:crypto';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { ignore } from '../ignore.ts';
import { type Endpoint, isLoopback, isUnicast, parseEndpoint, plainAddress } from '../net/address.ts';
import { type Listening, listen, type PortAdvice } from '../net/listen.ts';
import type { Dialer, DialOutcome, Stream } from '../net/network.ts';
import { Resolver } from '../net/resolver.ts';
import { NetworkKey } from './key.ts';
import type { Keyring } from './keyring.ts';

const HANDSHAKE_MS = 10_000;
const TLS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;
const PURPOSE = 'links';
const MAX_ADDRESSES = 16;
const FINGERPRINT = /^[\da-f]{16}$/;
/** What OpenSSL makes of an answer that is no TLS. */
const NO_TLS = /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/;

export const OTHER_KEY = 'it has another network key';
export const NOT_SKERRY = 'it is not Skerry';
/** The ALPN name of a stream on which `skerry doctor` asks to be called back. A link has none. */
export const CALL_BACK = 'skerry-call-back';

export interface Visitor {
  host: string;
  wantsCallBack: boolean;
}

/**
 * Streams over TLS 1.3 with a pre-shared key: whoever completes the handshake holds a network key, which the caller
 * names by its fingerprint. A stream ends when its key leaves the keyring, since nothing shows who has the others.
 */
export class SecureStreams implements Dialer {
  readonly #keyOf = new Map<TLSSocket, NetworkKey>();
  readonly #offered = new WeakMap<TLSSocket, string>();

  constructor(
    private readonly keys: Keyring,
    /** A caller that names no fingerprint is not Skerry. */
    private readonly rejected: (source: string, fingerprint: string | undefined) => void,
    private readonly resolver = new Resolver(),
    private readonly dialsFor?: typeof CALL_BACK,
  ) {
    keys.watchers.add(() => {
      for (const [socket, { fingerprint }] of this.#keyOf) {
        if (!keys.find(fingerprint)) socket.destroy(new Error('its key was removed'));
      }
    });
  }

  listen(
    endpoint: Endpoint,
    advice: PortAdvice,
    accepted: (stream: Stream, visitor: Visitor) => void,
  ): Promise<Listening> {
    const server = createServer({
      ...TLS,
      // A ticket would let its holder back in without any key.
      secureOptions: constants.SSL_OP_NO_TICKET,
      noDelay: true,
      handshakeTimeout: HANDSHAKE_MS,
      ALPNProtocols: [CALL_BACK],
      // A caller whose key is unknown fails against any other, and is told so by an alert.
      pskCallback: (socket, identity) => {
        if (FINGERPRINT.test(identity)) this.#offered.set(socket, identity);
        return this.#use(socket, this.keys.find(identity) ?? this.keys.first);
      },
    });
    server.on('secureConnection', (socket) => {
      const key = this.#keyOf.get(socket.on('error', ignore));
      if (!key) return void socket.destroy();
      this.keys.usedBy(sourceOf(socket), key);
      accepted(socket, { host: sourceOf(socket), wantsCallBack: socket.alpnProtocol === CALL_BACK });
    });
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      if (isRefusal(error)) this.rejected(sourceOf(socket), this.#offered.get(socket));
      socket.destroy();
    });
    return listen(server, endpoint, advice);
  }

  dial(address: string, outcome: DialOutcome): () => void {
    const endpoint = parseEndpoint(address);
    if (!endpoint || (this.keys.first === NetworkKey.none && !isLoopback(endpoint.host))) {
      const refusal = setImmediate(() => outcome.failed('it is not an address that may be dialled'));
      return () => clearImmediate(refusal);
    }
    let cancelled = false;
    let cancelRace = ignore;
    const giveUp = (reason: string): void => {
      cancelled = true;
      outcome.failed(reason);
    };
    const deadline = setTimeout(giveUp, HANDSHAKE_MS, 'no answer from the name server');
    void this.resolver.resolve(endpoint.host).then(({ addresses, failure }) => {
      clearTimeout(deadline);
      if (cancelled) return;
      const hosts = addresses.filter(isUnicast).slice(0, MAX_ADDRESSES);
      if (hosts.length === 0) giveUp(failure ?? 'it is not an address that may be dialled');
      else cancelRace = this.#race(hosts, endpoint.port, outcome);
    });
    return () => {
      cancelled = true;
      clearTimeout(deadline);
      cancelRace();
    };
  }

  /** Dials all of a name's addresses at once. Node would try them in turn, and give up each but the last in 250 ms. */
  #race(hosts: string[], port: number, outcome: DialOutcome): () => void {
    const running = new Map<string, () => void>();
    const reasons: string[] = [];
    const cancel = (): void => {
      for (const cancelOne of running.values()) cancelOne();
      running.clear();
    };
    for (const host of new Set(hosts)) {
      const connected = (stream: Stream): void => {
        running.delete(host);
        cancel();
        outcome.connected(stream);
      };
      const failed = (reason: string): void => {
        running.delete(host);
        reasons.push(reason);
        if (running.size === 0)
          outcome.failed(reasons.includes(OTHER_KEY) ? OTHER_KEY : [...new Set(reasons)].join(', '));
      };
      running.set(host, this.#tryKeys({ host, port }, { connected, failed }));
    }
    return cancel;
  }

  /** Tries each key in turn, so that a site that has missed the start of a rotation can still be called. */
  #tryKeys(endpoint: Endpoint, outcome: DialOutcome): () => void {
    const tried = new Set<string>();
    const attempt = (key: NetworkKey): (() => void) => {
      tried.add(key.fingerprint);
      return this.#connect(endpoint, key, outcome, (error) => {
        const next = this.keys.all.find(({ fingerprint }) => !tried.has(fingerprint));
        if (!isRefusal(error)) outcome.failed(error.code ?? error.message);
        else if (NO_TLS.test(error.code ?? '')) outcome.failed(NOT_SKERRY);
        else if (next) cancel = attempt(next);
        else outcome.failed(OTHER_KEY);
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
      ALPNProtocols: this.dialsFor && [this.dialsFor],
      pskCallback: () => ({ psk, identity: key.fingerprint }),
      // A server that shows a certificate has not used the key. With no authority trusted, none passes.
      ca: [],
      rejectUnauthorized: true,
      checkServerIdentity: (_host, certificate) => (certificate.raw ? new Error(NOT_SKERRY) : undefined),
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

function sourceOf({ remoteAddress }: TLSSocket): string {
  return plainAddress(remoteAddress ?? 'an unknown host');
}

function isRefusal({ code }: NodeJS.ErrnoException): boolean {
  return code?.startsWith('ERR_SSL_') ?? false;
}
