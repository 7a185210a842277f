import { contentOf, DocumentError, NS } from '../../../../topics/documents/index.ts';
import { parseXml, quote, type XmlElement, XmlError } from '../../../../wire/xml/index.ts';
import type { Answer } from '../calls/exchange.ts';
import { isSuccess } from './client.ts';

/**
 * What a peer has made of a call.
 * - `done`: it has agreed.
 * - `unknown`: it has no such resource.
 * - `refused`: it has answered with another fault.
 * - `unclear`: something other than a SOAP service has answered, or one that is busy.
 */
export interface Outcome {
  kind: 'done' | 'unknown' | 'refused' | 'unclear';
  /** The element in the Body. */
  content: XmlElement | undefined;
  /** For messages. */
  summary: string;
}

const TRY_AGAIN = [401, 403, 408, 429, 502, 503, 504];

export function readAnswer(answer: Answer): Outcome {
  const { status } = answer;
  const content = contentIn(answer);
  const fault = content?.name === 'Fault' ? content : undefined;
  const reason = fault?.child('', 'faultstring') ?? fault?.child(NS.soap12, 'Reason')?.children[0];
  const summary = reason ? `${status} with the fault ${quote(reason.text.trim())}` : String(status);
  const details = (fault?.child('', 'detail') ?? fault?.child(NS.soap12, 'Detail'))?.children ?? [];
  const isUnknown = status === 404 || status === 410 || details.some(({ name }) => name === 'ResourceUnknownFault');
  if (isUnknown) return { kind: 'unknown', content, summary };
  if (fault && !TRY_AGAIN.includes(status)) return { kind: 'refused', content, summary };
  return { kind: isSuccess(answer) ? 'done' : 'unclear', content, summary };
}

function contentIn({ body, contentType }: Answer): XmlElement | undefined {
  try {
    return contentOf(parseXml(body, contentType));
  } catch (error) {
    if (error instanceof XmlError || error instanceof DocumentError) return undefined;
    throw error;
  }
}
