import type { IncomingHttpHeaders } from 'node:http';
import { isLiteralHost } from '../../wire/net/address.ts';

export interface OriginPolicy {
  /** The origins whose pages count as the operator's own. */
  allowed: string[];
  /** Whether the listener has TLS. */
  secure: boolean;
  /** Whether a DNS name is known to be this host's. Any other may be a page's own, pointed here by DNS rebinding. */
  ownsName(name: string): boolean;
}

/**
 * The origin of the web page behind a WebSocket request, if it is a stranger's. A browser always names the page.
 * A program names none, or the listener itself, which serves no pages.
 */
export function foreignOrigin(headers: IncomingHttpHeaders, policy: OriginPolicy): string | undefined {
  const origin = headers.origin ?? headers['sec-websocket-origin']?.toString();
  if (origin === undefined) return undefined;
  const page = parse(origin);
  if (!page) return origin;
  const same = (other: URL | undefined): boolean => other?.protocol === page.protocol && other.host === page.host;
  return policy.allowed.map(parse).some(same) || namesListener(page, headers.host, policy) ? undefined : origin;
}

/** The schemes are not compared, because Paho says https whatever it speaks. */
function namesListener(page: URL, host: string | undefined, { secure, ownsName }: OriginPolicy): boolean {
  const dialled = parse(`${secure ? 'https' : 'http'}://${host ?? ''}`);
  if (dialled?.hostname !== page.hostname || portOf(dialled) !== portOf(page)) return false;
  return isLiteralHost(page.hostname) || ownsName(page.hostname);
}

function portOf({ port, protocol }: URL): string | undefined {
  return port || { 'http:': '80', 'ws:': '80', 'https:': '443', 'wss:': '443' }[protocol];
}

function parse(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}
