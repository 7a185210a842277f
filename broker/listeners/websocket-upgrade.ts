import { type Server, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { type ServerOptions, WebSocketServer } from 'ws';
import { ignore } from '../../wire/ignore.ts';
import { quote } from '../../wire/quote.ts';
import type { Visitor } from '../access/permit.ts';
import { foreignOrigin, type OriginPolicy } from './origins.ts';
import type { Reception } from './reception.ts';
import { WebSocketStream } from './websocket-stream.ts';

const SUBPROTOCOLS = ['mqtt', 'mqttv3.1'];
/** Leaves room for packets that share a message, and lets the door give its reason for one that is a little too large. */
const SPARE_MESSAGE_BYTES = 2 ** 20;
const CLOSING_MS = 5000;

interface UpgradePolicy extends OriginPolicy {
  /** Whether the listener lets a client in on the strength of reaching it. */
  trusting: boolean;
  maxPacketBytes: number;
}

/** Makes an HTTP server take MQTT over WebSocket, on any path, and nothing else. */
export function serveWebSockets(server: Server, reception: Reception, policy: UpgradePolicy): Server {
  const upgrades = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    perMessageDeflate: false,
    maxPayload: policy.maxPacketBytes + SPARE_MESSAGE_BYTES,
    closeTimeout: CLOSING_MS,
    handleProtocols: (offered) => SUBPROTOCOLS.find((known) => offered.has(known)) ?? false,
  } as ServerOptions);

  server.on('request', (_request, response) => {
    response.writeHead(426, { connection: 'close', upgrade: 'websocket', 'content-type': 'text/plain' });
    response.end('this port speaks MQTT over WebSocket\n');
  });

  return server.on('upgrade', (request, socket: Socket, head) => {
    socket.on('error', ignore);
    const visitor = reception.identify(socket);
    if (!visitor) return refuse(socket, 403, 'the client certificate is not valid here');

    const origin = foreignOrigin(request.headers, policy);
    if (origin !== undefined && policy.trusting) {
      const shown = quote(origin);
      reception.warn(visitor, `it comes from a web page at ${shown}; if that is yours, pass it to --allow-origin`);
      return refuse(socket, 403, 'pages of this origin may not connect: see --allow-origin');
    }
    // [MQTT-6.0.0-3]. A client that offers none at all is let through, as other brokers do.
    const offered = request.headers['sec-websocket-protocol']?.split(',');
    if (offered && !offered.some((protocol) => SUBPROTOCOLS.includes(protocol.trim()))) {
      return refuse(socket, 400, 'offer the subprotocol "mqtt"');
    }

    // A browser shows its certificate for whichever page asks, so a stranger's page needs a password.
    const admitted: Visitor = origin === undefined ? visitor : { address: visitor.address, local: false };
    upgrades.handleUpgrade(request, socket, head, (webSocket) => {
      const stream = new WebSocketStream(webSocket, socket, (reason) => reception.warn(visitor, reason));
      reception.admit(socket, stream, admitted);
    });
  });
}

function refuse(socket: Socket, code: number, reason: string): void {
  const head = `HTTP/1.1 ${code} ${STATUS_CODES[code]}\r\nConnection: close\r\nContent-Type: text/plain`;
  socket.end(`${head}\r\nContent-Length: ${reason.length + 1}\r\n\r\n${reason}\n`, () => socket.destroy());
}
