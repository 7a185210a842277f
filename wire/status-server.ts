import { createServer, type ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { type Endpoint, isLoopback } from './address.ts';
import { type Listening, listen } from './listen.ts';

/** Serves `/api/status` and `/healthz`. */
export function serveStatus(endpoint: Endpoint, program: string, status: () => object | undefined): Promise<Listening> {
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    if (isLoopback(endpoint.host) && !namesThisHost(request.headers.host)) {
      answer(response, 403, { error: 'this port answers only to localhost or an IP address' });
    } else if (request.method !== 'GET' && request.method !== 'HEAD') {
      answer(response.setHeader('allow', 'GET, HEAD'), 405, { error: 'only GET is served' });
    } else if (path === '/api/status' || path === '/healthz') {
      const body = status();
      if (body) answer(response, 200, path === '/healthz' ? { ok: true } : body);
      else answer(response, 503, { error: `the ${program} is starting` });
    } else answer(response, 404, { error: 'no such page: try /api/status' });
  });
  return listen(server, endpoint, { suspect: `another ${program}`, flag: '--http-port' });
}

/** A web page can point a name of its own at loopback, and would then be allowed to read the answer. */
function namesThisHost(header = 'localhost'): boolean {
  const host = header.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  return host.toLowerCase() === 'localhost' || isIP(host) !== 0;
}

function answer(response: ServerResponse, code: number, body: object): void {
  response.writeHead(code, { 'content-type': 'application/json', 'x-content-type-options': 'nosniff' });
  response.end(`${JSON.stringify(body)}\n`);
}
