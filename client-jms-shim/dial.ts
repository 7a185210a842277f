import { connect as connectTcp, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls, type SecureContext } from 'node:tls';
import { createWebSocketStream, WebSocket } from 'ws';
import { type BrokerAddress, isWebSocket, urlOf } from './address.ts';
import type { Login } from './login.ts';

/** Where a client connects, and as whom. */
export interface Target {
  address: BrokerAddress;
  login: Login;
  /** Without it, TLS trusts the authorities that Node.js does. */
  secureContext?: SecureContext;
}

/** A stream that may be written to at once. TLS sends nothing of that before it has verified the broker. */
export function dial({ address, secureContext }: Target): Duplex {
  const { scheme, host, port } = address;
  if (isWebSocket(scheme)) {
    const options = { secureContext, perMessageDeflate: false, maxPayload: 0 };
    const stream = createWebSocketStream(new WebSocket(urlOf(address), 'mqtt', options));
    return stream.once('end', () => stream.destroy());
  }
  const servername = isIP(host) ? undefined : host;
  const socket =
    scheme === 'mqtts' ? connectTls({ host, port, servername, secureContext }) : connectTcp({ host, port });
  return socket.setNoDelay(true);
}
