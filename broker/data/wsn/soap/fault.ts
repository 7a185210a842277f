import type { OutgoingHttpHeaders } from 'node:http';
import { DocumentError, declare, formatDateTime, NS } from '../../../../topics/documents/index.ts';
import { Refusal } from '../../../../wire/http/api.ts';
import {
  attribute,
  type Content,
  isBindable,
  type Markup,
  type QName,
  XmlError,
  xml,
} from '../../../../wire/xml/index.ts';
import type { Version } from './envelope.ts';
import { type Detail, faultAction } from './operations.ts';

/** It is plain data, so that a thread can report one. */
export interface Fault {
  reason: string;
  /** Sender, unless it is given. */
  code?: 'Sender' | 'Receiver' | 'MustUnderstand' | 'VersionMismatch';
  /** The most general first. */
  subcodes?: QName[];
  detail?: Detail;
  /** The headers, filters or policies at fault. */
  names?: readonly QName[];
  /** For a refusal that HTTP has its own word for. */
  status?: number;
  headers?: OutgoingHttpHeaders;
}

/** The messages of a Notify are taken, and have no numbers yet. */
export const NOT_YET_ORDERED: QName = { namespace: NS.sk, name: 'NotYetOrdered' };

/** Ends an operation, and is answered as its fault. */
export class SoapFault extends Error {
  override readonly name = 'SoapFault';
  readonly fault: Fault;

  constructor(cause: string | Refusal, more: Partial<Fault> = {}) {
    const fault = typeof cause === 'string' ? { reason: cause } : (faultOf(cause) as Fault);
    super(fault.reason);
    this.fault = { ...fault, ...more };
  }
}

/** Undefined for an error that no request should cause. */
export function faultOf(error: unknown): Fault | undefined {
  if (error instanceof SoapFault) return error.fault;
  if (error instanceof XmlError) return { reason: error.message };
  if (error instanceof DocumentError) {
    return { reason: error.message, detail: error.fault && `wsnt:${error.fault}`, names: error.names };
  }
  if (!(error instanceof Refusal)) return undefined;
  const { message, code, headers } = error;
  return { reason: message, code: code < 500 ? 'Sender' : 'Receiver', status: code, headers };
}

export function statusOf(version: Version, { status, code = 'Sender' }: Fault): number {
  return status ?? (version === 'soap12' && code === 'Sender' ? 400 : 500);
}

export function actionOf({ detail, subcodes }: Fault): string {
  if (detail) return faultAction(detail);
  return subcodes?.[0]?.namespace === NS.wsa ? `${NS.wsa}/fault` : `${NS.wsa}/soap/fault`;
}

export function writeFault(version: Version, fault: Fault, nowMs: number): { headers: Content; body: Markup } {
  const { code = 'Sender', subcodes = [], reason, names = [] } = fault;
  const base = writeBaseFault(fault, nowMs);
  const problem = subcodes[0]?.namespace === NS.wsa ? names.map((name) => holding('wsa:ProblemHeaderQName', name)) : [];
  const upgrade = code === 'VersionMismatch' ? UPGRADE : undefined;

  if (version === 'soap11') {
    const subcode = subcodes.at(-1);
    const older = code === 'Sender' ? 'Client' : code === 'Receiver' ? 'Server' : code;
    return {
      // In SOAP 1.1 the detail is only for faults of the Body.
      headers: [upgrade, problem.map((each) => xml`<wsa:FaultDetail>${each}</wsa:FaultDetail>`)],
      body: xml`
        <soap:Fault>
          ${subcode ? holding('faultcode', subcode) : xml`<faultcode>soap:${older}</faultcode>`}
          <faultstring>${reason}</faultstring>
          ${base && xml`<detail>${base}</detail>`}
        </soap:Fault>`,
    };
  }
  const nested = subcodes.reduceRight<Content>(
    (inner, name) => xml`<soap:Subcode>${holding('soap:Value', name)}${inner}</soap:Subcode>`,
    undefined,
  );
  const detail = base ?? problem[0];
  return {
    headers: code === 'MustUnderstand' ? names.map(notUnderstood) : upgrade,
    body: xml`
      <soap:Fault>
        <soap:Code><soap:Value>soap:${code}</soap:Value>${nested}</soap:Code>
        <soap:Reason><soap:Text xml:lang="en">${reason}</soap:Text></soap:Reason>
        ${detail && xml`<soap:Detail>${detail}</soap:Detail>`}
      </soap:Fault>`,
  };
}

const UPGRADE = xml`
  <soap12:Upgrade${declare('soap11', 'soap12')}>
    <soap12:SupportedEnvelope qname="soap12:Envelope"/>
    <soap12:SupportedEnvelope qname="soap11:Envelope"/>
  </soap12:Upgrade>`;

/** The faults that list names, and the element for each. */
export const LISTS: Partial<Record<Detail, string>> = {
  'wsnt:InvalidFilterFault': 'UnknownFilter',
  'wsnt:UnrecognizedPolicyRequestFault': 'UnrecognizedPolicy',
  'wsnt:UnsupportedPolicyRequestFault': 'UnsupportedPolicy',
};

export const isAboutTime = (detail: Detail): boolean => detail.endsWith('TerminationTimeFault');

function writeBaseFault({ detail, reason, names = [] }: Fault, nowMs: number): Markup | undefined {
  if (!detail) return undefined;
  const listed = LISTS[detail];
  return xml`
    <${detail}${declare('wsnt', 'br', 'r', 'bf')}>
      <bf:Timestamp>${formatDateTime(nowMs)}</bf:Timestamp>
      <bf:Description>${reason}</bf:Description>
      ${listed && names.map((name) => holding(`wsnt:${listed}`, name))}
      ${isAboutTime(detail) ? xml`<wsnt:MinimumTime>${formatDateTime(nowMs + 1000)}</wsnt:MinimumTime>` : undefined}
    </${detail}>`;
}

function holding(tag: string, name: QName): Markup {
  const [binding, text] = spell(name);
  return xml`<${tag}${binding}>${text}</${tag}>`;
}

function notUnderstood(name: QName): Markup {
  const [binding, text] = spell(name);
  return xml`<soap:NotUnderstood${binding} qname="${text}"/>`;
}

function spell({ namespace, name }: QName): [binding: Content, text: string] {
  return isBindable(namespace) ? [attribute('xmlns:q', namespace), `q:${name}`] : [undefined, name];
}
