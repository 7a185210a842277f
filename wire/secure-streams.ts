import type { Socket } from 'node:net';
import { connect, createServer } from 'node:tls';
import { type Endpoint, isLoopback, parseEndpoint } from './address.ts';
import { NetworkKey } from './key.ts';
import { ignore, type Listening, listen, type PortAdvice } from './listen.ts';
import type { Dialer, DialOutcome, Stream } from './network.ts';

const HANDSHAKE_MS = 10_000;
const TLS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;

/** Streams over TLS 1.3 with a pre-shared key: whoever completes the handshake holds the network key. */
export class SecureStreams implements Dialer {
  readonly #psk: Buffer;

  constructor(
    private readonly key: NetworkKey,
    private readonly rejected: (source: string) => void,
  ) {
    this.#psk = key.derive('links');
  }

  listen(endpoint: Endpoint, advice: PortAdvice, accepted: (stream: Stream) => void): Promise<Listening> {
    const server = createServer({
      ...TLS,
      noDelay: true,
      handshakeTimeout: HANDSHAKE_MS,
      pskCallback: () => this.#psk,
    });
    server.on('secureConnection', (socket) => accepted(socket.on('error', ignore)));
    server.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      if (error.code?.startsWith('ERR_SSL_')) this.rejected(socket.remoteAddress ?? 'an unknown host');
      socket.destroy();
    });
    return listen(server, endpoint, advice);
  }

  dial(address: string, outcome: DialOutcome): () => void {
    const endpoint = parseEndpoint(address);
    if (!endpoint || (this.key === NetworkKey.none && !isLoopback(endpoint.host))) {
      const refusal = setImmediate(() => outcome.failed('it is not an address that may be dialled'));
      return () => clearImmediate(refusal);
    }
    const socket = connect({
      ...TLS,
      ...endpoint,
      pskCallback: () => ({ psk: this.#psk, identity: 'skerry' }),
      // A server that shows a certificate has not used the key. With no authority trusted, none passes.
      ca: [],
      rejectUnauthorized: true,
      checkServerIdentity: (_host, certificate) => (certificate.raw ? new Error('it is not Skerry') : undefined),
    });
    const deadline = setTimeout(() => socket.destroy(new Error('no answer')), HANDSHAKE_MS);
    const failed = (error: NodeJS.ErrnoException): void => {
      clearTimeout(deadline);
      outcome.failed(error.code?.startsWith('ERR_SSL_') ? 'it has another network key' : (error.code ?? error.message));
    };
    const settle = (): Socket => {
      clearTimeout(deadline);
      return socket.off('error', failed);
    };
    socket.setNoDelay(true).on('error', ignore).once('error', failed);
    socket.once('secureConnect', () => outcome.connected(settle()));
    return () => void settle().destroy();
  }
}
