import { connect as connectTcp, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { checkServerIdentity, connect as connectTls, type PeerCertificate, type SecureContext } from 'node:tls';
import { type ClientOptions, createWebSocketStream, WebSocket } from 'ws';
import { EACH_ADDRESS } from '../wire/net/client-dialling.ts';
import { type BrokerAddress, isWebSocket, urlOf } from './address.ts';
import type { Login } from './credentials.ts';

/** Where a client connects, and as whom. */
export interface Target {
  address: BrokerAddress;
  login: Login;
  /** Without it, TLS trusts the authorities that Node.js does. */
  secureContext?: SecureContext;
  /** For an address that was learned from a broker, the host that the user gave. A certificate may name either. */
  givenHost?: string;
}

/** A stream that may be written to at once. TLS sends nothing of that before it has verified the broker. */
export function dial(target: Target): Duplex {
  const { scheme, host, port } = target.address;
  const tls = tlsOptionsOf(target);
  if (isWebSocket(scheme)) {
    // The types of ws have checkServerIdentity return a boolean, but ws hands it to Node.js as it is.
    const options = { ...EACH_ADDRESS, ...tls, perMessageDeflate: false, maxPayload: 0 } as unknown as ClientOptions;
    const stream = createWebSocketStream(new WebSocket(urlOf(target.address), 'mqtt', options));
    return stream.once('end', () => stream.destroy());
  }
  const tcp = { host, port, ...EACH_ADDRESS };
  const socket = scheme === 'mqtts' ? connectTls({ ...tcp, ...tls }) : connectTcp(tcp);
  return socket.setNoDelay(true);
}

function tlsOptionsOf({ address: { host }, secureContext, givenHost = host }: Target) {
  return {
    secureContext,
    servername: [host, givenHost].find((name) => !isIP(name)),
    checkServerIdentity: (_name: string, certificate: PeerCertificate) =>
      checkServerIdentity(host, certificate) && checkServerIdentity(givenHost, certificate),
  };
}
