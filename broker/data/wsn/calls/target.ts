import querystring from 'node:querystring';
import { withoutBrackets } from '../../../../wire/net/address.ts';
import { CallError } from './call-error.ts';

/** A URL that the broker is to call, taken apart. */
export interface Target {
  secure: boolean;
  /** A name, or an IP address in its usual spelling and without brackets. */
  host: string;
  port: number;
  path: string;
  authorization?: string;
  /** For messages. It leaves out the credentials, and the path and query, which may hold secrets too. */
  label: string;
}

export function parseTarget(text: string): Target {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new CallError('forbidden', 'that address', 'it is not an http or https URL');
  }
  // Node would connect to the scheme's usual port instead, which is not the one that the policy saw.
  if (url.port === '0') throw new CallError('forbidden', url.origin, 'there is no port 0');
  const secure = url.protocol === 'https:';
  const credentials = Buffer.from(querystring.unescape(`${url.username}:${url.password}`));
  return {
    secure,
    host: withoutBrackets(url.hostname),
    port: Number(url.port || (secure ? 443 : 80)),
    path: url.pathname + url.search,
    authorization: url.username || url.password ? `Basic ${credentials.toString('base64')}` : undefined,
    label: url.origin,
  };
}
