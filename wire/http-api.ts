import { createServer, type IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { type Endpoint, isLoopback } from './address.ts';
import { SetupError } from './errors.ts';
import { type Listening, listen } from './listen.ts';

export interface Api {
  /** Undefined while the program is starting. */
  status(): object | undefined;
  /** What a POST to each path does. A SetupError is the caller's to cure. */
  commands?: Map<string, (query: URLSearchParams) => object>;
}

type Answer = [code: number, body: object];

/** Serves `/api/status`, `/healthz` and the program's commands, as JSON. */
export function serveApi(endpoint: Endpoint, program: string, api: Api): Promise<Listening> {
  const server = createServer((request, response) => {
    const rebound = isLoopback(endpoint.host) && !namesThisHost(request.headers.host);
    const [code, body] = rebound
      ? refusal(403, 'this port answers only to localhost or an IP address')
      : answer(request, api);
    response.writeHead(code, { 'content-type': 'application/json', 'x-content-type-options': 'nosniff' });
    response.end(`${JSON.stringify(body)}\n`);
  });
  return listen(server, endpoint, { suspect: `another ${program}`, flag: '--http-port' });
}

function answer({ method, url = '', headers, socket }: IncomingMessage, api: Api): Answer {
  const [path = '', query] = url.split('?');
  const command = api.commands?.get(path);
  if (!command && path !== '/api/status' && path !== '/healthz') return refusal(404, 'no such page: try /api/status');
  const methods = command ? ['POST'] : ['GET', 'HEAD'];
  if (!methods.includes(method ?? '')) return refusal(405, `use ${methods[0]}`);
  const status = api.status();
  if (!status) return refusal(503, 'it is still starting');
  if (!command) return [200, path === '/healthz' ? { ok: true } : status];
  // A browser names the page behind every POST.
  if (!isLoopback(socket.remoteAddress ?? '') || headers.origin !== undefined) {
    return refusal(403, 'commands are taken only from programs on this host, over loopback');
  }
  try {
    return [200, command(new URLSearchParams(query))];
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return refusal(409, error.message);
  }
}

function refusal(code: number, error: string): Answer {
  return [code, { error }];
}

/** A web page can point a name of its own at loopback, and would then be allowed to read the answer. */
function namesThisHost(header = 'localhost'): boolean {
  const host = header.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  return host.toLowerCase() === 'localhost' || isIP(host) !== 0;
}
