import { type Agent, type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { ignore } from '../../../../wire/ignore.ts';
import type { Target } from './target.ts';

/** Node's 250 ms would drop an address that is merely far away, and go on to one that may be dead. */
const NEXT_ADDRESS_MS = 2000;
/** How long a body may take that the answer can do without. */
const OPTIONAL_BODY_MS = 1000;

export interface Answer {
  status: number;
  contentType: string | undefined;
  body: Buffer;
  /** The body went on beyond the limit, and is cut there. */
  truncated: boolean;
}

interface Exchange {
  target: Target;
  /** The only ones that may be connected to. */
  addresses: string[];
  agent: Agent;
  headers: Record<string, string>;
  body: string | Buffer;
  maxResponseBytes: number;
  bodyOptional: boolean;
  signal: AbortSignal;
  connected(): void;
}

/** One POST and its answer. */
export async function exchange(wanted: Exchange): Promise<Answer> {
  const request = begin(wanted);
  request.on('socket', (socket) => {
    if (request.reusedSocket) wanted.connected();
    else socket.once(wanted.target.secure ? 'secureConnect' : 'connect', wanted.connected);
  });
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request.on('response', resolve).on('error', reject);
    request.on('close', () => reject(new Error('the connection closed without an answer')));
    request.end(wanted.body);
  });
  const answer = await (wanted.bodyOptional ? tryToRead : read)(response, wanted.maxResponseBytes);
  // A server may answer without reading the request, and nothing else would end that connection.
  if (!request.writableFinished) request.destroy();
  return answer;
}

function begin({ target, addresses, agent, headers, signal }: Exchange): ClientRequest {
  const { secure, host, port, path, authorization } = target;
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  // Node asks no resolver but this, so the name cannot be pointed elsewhere between the check and the connection.
  const lookup: LookupFunction = (_name, _options, done) => setImmediate(done, null, found);
  const connecting = { lookup, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS };
  return (secure ? httpsRequest : httpRequest)({
    ...connecting,
    method: 'POST',
    host,
    port,
    path,
    headers: authorization ? { ...headers, authorization } : headers,
    agent,
    signal,
  });
}

async function tryToRead(response: IncomingMessage, maxBytes: number): Promise<Answer> {
  const timer = setTimeout(() => response.destroy(), OPTIONAL_BODY_MS);
  const answer = await read(response, maxBytes).catch(ignore);
  clearTimeout(timer);
  return answer ?? { status: response.statusCode ?? 0, contentType: undefined, body: Buffer.alloc(0), truncated: true };
}

async function read(response: IncomingMessage, maxBytes: number): Promise<Answer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
  }
  return {
    status: response.statusCode ?? 0,
    contentType: response.headers['content-type'],
    body: Buffer.concat(chunks, Math.min(bytes, maxBytes)),
    truncated: bytes > maxBytes,
  };
}
