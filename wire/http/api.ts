import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type RequestListener,
  type ServerResponse,
} from 'node:http';
import type { Socket } from 'node:net';
import { SetupError } from '../errors.ts';
import { type Endpoint, isLiteralHost, isLoopback } from '../net/address.ts';
import { type Listening, listen } from '../net/listen.ts';

const TIMEOUTS = { headersTimeout: 10_000, requestTimeout: 60_000, connectionsCheckingInterval: 2000 };
const MAX_PIPELINED = 128;
const HEADERS = {
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
};

export const STARTING = 'it is still starting';

/** With a 401, this has a browser ask for a login. */
export const CHALLENGE = { 'www-authenticate': 'Basic realm="Skerry", charset="UTF-8"' };

/** An answer other than 200. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly headers: OutgoingHttpHeaders = {},
    readonly details: object = {},
  ) {
    super(message);
  }
}

/** An answer that is not JSON. */
export class Text {
  constructor(
    readonly type: string,
    readonly content: string,
  ) {}
}

/** An answer that goes on until either side ends it. */
export class EventStream {
  constructor(readonly open: (response: ServerResponse) => void) {}
}

/** The dashboard's files, by path. */
export type Assets = () => Map<string, Text>;

/** A SetupError is the caller's to cure. Anything else is a fault, and is thrown on. */
export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof SetupError) return new Refusal(409, error.message);
  throw error;
}

export interface Call<Caller> {
  caller: Caller;
  query: URLSearchParams;
  request: IncomingMessage;
}

/** What each method does at one path. */
export type Page<Caller> = Partial<Record<'GET' | 'POST', (call: Call<Caller>) => object | Promise<object>>>;

export interface Api<Caller> {
  status(call: Call<Caller>): object | Promise<object>;
  /** False while the program is starting. */
  started?(): boolean;
  /** Comes before every page but `/healthz`, and throws a Refusal at whoever is not let in. */
  identify(request: IncomingMessage): Promise<Caller>;
  /** Its files hold no data. On loopback anybody gets them, so that the page can say what login it needs. */
  dashboard: { assets: Assets; admit(call: Call<Caller>): void | Promise<void> };
  pages: Map<string, Page<Caller>>;
  /** By path prefix, what does not speak JSON. Each does its own checks, starting with `refuseOtherOrigins`. */
  mounts?: Record<string, RequestListener>;
}

/** Serves the dashboard, and as JSON `/api/status`, `/healthz` and the program's own pages. */
export function serveApi<Caller>(endpoint: Endpoint, program: string, api: Api<Caller>): Promise<Listening> {
  const pages = new Map<string, Page<Caller>>([
    ['/healthz', { GET: () => ({ ok: true }) }],
    ['/api/status', { GET: api.status }],
    ...api.pages,
  ]);

  function assetAt(path: string, open: boolean): Page<Caller> | undefined {
    const asset = api.dashboard.assets().get(path);
    const GET = async (call: Call<Caller>): Promise<Text> => {
      if (!open) await api.dashboard.admit(call);
      return asset as Text;
    };
    return asset && { GET };
  }

  async function answer(request: IncomingMessage): Promise<object> {
    refuseOtherOrigins(request);
    const [, path = '', query] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
    const open = path === '/healthz' || (!pages.has(path) && isLoopback(request.socket.localAddress ?? ''));
    const page = pages.get(path) ?? assetAt(path, open);
    if (!page) throw new Refusal(404, 'no such page: try /api/status');
    const act = request.method === 'POST' ? page.POST : /^(GET|HEAD)$/.test(request.method ?? '') && page.GET;
    const methods = Object.keys(page);
    if (!act) throw new Refusal(405, `use ${methods.join(' or ')}`, { allow: methods.join(', ') });
    if (api.started?.() === false) throw new Refusal(503, STARTING);
    const caller = (open ? undefined : await api.identify(request)) as Caller;
    return act({ caller, query: new URLSearchParams(query), request });
  }

  const serve: RequestListener = (request, response) => {
    const [, mount] = Object.entries(api.mounts ?? {}).find(([prefix]) => request.url?.startsWith(prefix)) ?? [];
    if (mount) return mount(request, response);
    answer(request).then(
      (body) => send(response, 200, body),
      (error) => {
        const { code, message, details, headers } = asRefusal(error);
        send(response, code, { error: message, ...details }, headers);
      },
    );
  };
  const server = createServer(TIMEOUTS, oneAtATime(serve));
  return listen(server, endpoint, { suspect: `another ${program}`, flag: '--http-port' });
}

function send(response: ServerResponse, code: number, body: object, headers: OutgoingHttpHeaders = {}): void {
  if (body instanceof EventStream) {
    response.writeHead(code, { 'content-type': 'text/event-stream', ...HEADERS }).flushHeaders();
    if (response.req.method === 'HEAD' || response.req.socket.destroyed) response.end();
    else body.open(response);
    return;
  }
  const { type, content } = body instanceof Text ? body : new Text('application/json', `${JSON.stringify(body)}\n`);
  response.writeHead(code, { 'content-type': type, ...HEADERS, ...headers }).end(content);
}

/** Node would start on all that a connection sends ahead of its answers, without a limit, and so in any order. */
function oneAtATime(serve: RequestListener): RequestListener {
  const waiting = new WeakMap<Socket, number>();
  const count = (socket: Socket, change: number): number => {
    waiting.set(socket, (waiting.get(socket) ?? 0) + change);
    return waiting.get(socket) as number;
  };
  return (request, response) => {
    const { socket } = request;
    // A response is given the socket once those before it are out.
    if (response.socket) return serve(request, response);
    if (count(socket, 1) > MAX_PIPELINED) return void socket.destroy();
    response.once('socket', () => {
      count(socket, -1);
      serve(request, response);
    });
  };
}

/** A body that nobody reads, or that is refused, is thrown away as it comes. `object` may refuse each piece. */
export function readBody(
  request: IncomingMessage,
  maxBytes: number,
  cure: string,
  object?: (bytes: number) => Refusal | undefined,
): Promise<Buffer> {
  const tooLarge = (): Refusal => new Refusal(413, `the body is larger than ${maxBytes} bytes: ${cure}`);
  const brokenOff = (): Refusal => new Refusal(400, 'the body broke off');
  return new Promise((resolve, reject) => {
    if (Number(request.headers['content-length']) > maxBytes) throw tooLarge();
    if (request.destroyed) {
      // A sender that wants no answer may have gone already, leaving all of its request here.
      const left: Buffer | null = request.complete ? request.read() : null;
      return left && left.length <= maxBytes ? resolve(left) : reject(brokenOff());
    }
    const chunks: Buffer[] = [];
    let bytes = 0;
    const take = (chunk: Buffer): void => {
      chunks.push(chunk);
      bytes += chunk.length;
      const refusal = bytes > maxBytes ? tooLarge() : object?.(chunk.length);
      if (!refusal) return;
      chunks.length = 0;
      request.off('data', take);
      reject(refusal);
    };
    request.on('data', take);
    request.on('end', () => resolve(Buffer.concat(chunks.splice(0))));
    request.on('error', () => reject(brokenOff()));
  });
}

export async function readJson(request: IncomingMessage, maxBytes: number): Promise<unknown> {
  // No form can send this type, and no page of another origin without asking first.
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new Refusal(415, 'send the body with Content-Type: application/json');
  }
  const body = await readBody(request, maxBytes, 'send it in parts');
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new Refusal(400, 'the body is not JSON');
  }
}

/**
 * A browser names the page behind every POST and every read across origins. Links may still be followed.
 * `ownName` is a host name that the operator has vouched for.
 */
export function refuseOtherOrigins({ headers, method, socket }: IncomingMessage, ownName?: string): void {
  const host = headers.host?.replace(/:\d+$/, '').toLowerCase() ?? 'localhost';
  if (isLoopback(socket.localAddress ?? '') && !isLiteralHost(host) && host !== ownName) {
    throw new Refusal(403, 'this port answers only to localhost or an IP address');
  }
  const foreign = headers.origin !== undefined && headers.origin.replace(/^https?:\/\//, '') !== headers.host;
  const followsLink = method === 'GET' && headers['sec-fetch-dest'] === 'document';
  if (foreign || (headers['sec-fetch-site']?.endsWith('-site') && !followsLink)) {
    throw new Refusal(403, 'this port does not answer web pages of another origin');
  }
}
