import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { connect, isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectSecurely, createSecureContext, type SecureContext } from 'node:tls';
import { createWebSocketStream, WebSocket } from 'ws';
import { SetupError } from '../../../wire/errors.ts';
import { type Endpoint, withoutBrackets } from '../../../wire/net/address.ts';
import { socketLookUp } from '../../../wire/net/look-ups.ts';
import type { BridgeSettings } from './settings.ts';

const PORTS: Record<string, number> = { 'mqtt:': 1883, 'mqtts:': 8883, 'ws:': 80, 'wss:': 443 };
/** For each address of a name but the last. Node's own quarter of a second is less than a slow link's round trip. */
const ATTEMPT_MS = 3000;
const MAX_PASSWORD_BYTES = 65_535;

interface Secrets {
  password: Buffer | undefined;
  tls: SecureContext | undefined;
}

export interface Transport {
  /** Of MQTT packets. */
  stream: Duplex;
  /** What lies below WebSocket, and below TLS. */
  socket: Socket;
  tcp: Socket;
}

export function endpointOf({ url }: BridgeSettings): Endpoint & { secure: boolean } {
  const { hostname, port, protocol } = new URL(url);
  const secure = protocol === 'mqtts:' || protocol === 'wss:';
  return { host: withoutBrackets(hostname).toLowerCase(), port: Number(port || PORTS[protocol]), secure };
}

/** Read anew for each connection, so that a renewed token or certificate needs no restart. */
export function readSecrets(bridge: BridgeSettings): Secrets {
  const read = (file: string | undefined, key: string): string | undefined => {
    try {
      return file && readFileSync(file, 'utf8').replace(/^\ufeff/, '');
    } catch (error) {
      const cure = `check ${key} of bridge ${bridge.name}, and that this user may read it`;
      throw new SetupError(`cannot read ${file} (${(error as NodeJS.ErrnoException).code}): ${cure}`);
    }
  };
  const text = bridge.password ?? read(bridge.passwordFile, 'password_file')?.replace(/\r?\n$/, '');
  if (text === '' || Buffer.byteLength(text ?? '') > MAX_PASSWORD_BYTES) {
    throw new SetupError(`${bridge.passwordFile} holds no password for bridge ${bridge.name}: write just that in it`);
  }
  const password = text === undefined ? undefined : Buffer.from(text);
  if (!endpointOf(bridge).secure) return { password, tls: undefined };
  const pem = {
    ca: read(bridge.tlsCa, 'tls_ca'),
    cert: read(bridge.tlsCert, 'tls_cert'),
    key: read(bridge.tlsKey, 'tls_key'),
  };
  try {
    // OpenSSL passes over a file that holds no certificate.
    for (const certificate of [pem.ca, pem.cert]) if (certificate !== undefined) new X509Certificate(certificate);
    if (pem.key === '') throw new Error('the key is empty');
    return { password, tls: createSecureContext(pem) };
  } catch (error) {
    const files = [bridge.tlsCa, bridge.tlsCert, bridge.tlsKey].filter(Boolean).join(', ');
    const cure = 'give it certificates as PEM, and the matching key without a passphrase';
    throw new SetupError(`bridge ${bridge.name} cannot use ${files} (${(error as Error).message}): ${cure}`);
  }
}

/** The `mqtt` package would open these too, but knows neither IPv6 nor ALPN for WebSocket, and hides the TCP socket. */
export function openTransport(bridge: BridgeSettings, { tls }: Secrets, reached: () => void): Transport {
  const { host, port } = endpointOf(bridge);
  const inTurn = { lookup: socketLookUp, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ATTEMPT_MS };
  const tcp = connect({ host, port, noDelay: true, ...inTurn });
  const socket = tls
    ? connectSecurely({
        socket: tcp,
        host,
        secureContext: tls,
        servername: bridge.tlsServerName ?? (isIP(host) ? undefined : host),
        ALPNProtocols: bridge.tlsAlpn === undefined ? undefined : [bridge.tlsAlpn],
        rejectUnauthorized: bridge.tlsVerify,
      })
    : tcp;
  if (!/^ws/i.test(bridge.url)) return { stream: socket.once(tls ? 'secureConnect' : 'connect', reached), socket, tcp };
  const options = { createConnection: () => socket, perMessageDeflate: false };
  const webSocket = new WebSocket(bridge.url, 'mqtt', options as WebSocket.ClientOptions).once('open', reached);
  const stream = createWebSocketStream(webSocket);
  webSocket.once('close', () => stream.end());
  return { stream, socket, tcp };
}
