import type { Endpoint } from '../../../../topics/documents/index.ts';
import type { Markup } from '../../../../wire/xml/index.ts';
import type { Answer } from '../calls/exchange.ts';
import type { HttpClient } from '../calls/http-client.ts';
import type { Requester } from '../calls/policy.ts';
import { isAnonymous, writeRequestHeaders } from './addressing.ts';
import { CONTENT_TYPES, type Version, writeEnvelope } from './envelope.ts';
import { NOT_YET_ORDERED } from './fault.ts';
import { type OperationName, requestAction } from './operations.ts';

/** How a subscriber or a publisher spoke to the broker, which is how the broker calls the address that it gave. */
export interface Manner {
  version: Version;
  /** It named the action in HTTP too. .NET's endpoints need that, and those of Apache CXF refuse it. */
  namesAction: boolean;
  requester: Requester;
}

interface SoapCall {
  to: Endpoint;
  manner: Manner;
  operation: OperationName;
  body: Markup;
  headers?: Record<string, string>;
  signal: AbortSignal;
}

export function callSoap(
  http: HttpClient,
  { to, manner, operation, body, headers, signal }: SoapCall,
): Promise<Answer> {
  if (isAnonymous(to.address)) throw new Error('an anonymous address cannot be called: have the peer give a real one');
  const { version, namesAction, requester } = manner;
  const action = requestAction(operation);
  const named: Record<string, string> =
    version === 'soap11'
      ? { 'Content-Type': CONTENT_TYPES.soap11, SOAPAction: `"${namesAction ? action : ''}"` }
      : { 'Content-Type': CONTENT_TYPES.soap12 + (namesAction ? `; action="${action}"` : '') };
  const envelope = writeEnvelope(version, writeRequestHeaders(to, action), body);
  const bodyOptional = operation === 'Notify';
  return http.post(to.address, {
    requester,
    headers: { ...named, ...headers },
    body: envelope,
    bodyOptional,
    signal,
  });
}

export const isSuccess = ({ status }: Answer): boolean => status >= 200 && status < 300;

/** For a Notify. Another broker may say by a fault that it has the messages, and would order them twice if sent again. */
export function isTaken(answer: Answer): boolean {
  const { namespace, name } = NOT_YET_ORDERED;
  return isSuccess(answer) || (answer.body.includes(namespace) && answer.body.includes(`:${name}<`));
}

/** For messages. The rest of an address may hold secrets. */
export const originOf = ({ address }: Endpoint): string => new URL(address).origin;
