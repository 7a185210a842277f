import { DocumentError, declare, type FaultName } from '../../topics/documents/index.ts';
import { type Markup, parseXml, type XmlElement, XmlError, xml } from '../../wire/xml/index.ts';
import { checkOptions } from '../checks.ts';
import { InvalidDestinationError, InvalidDocumentError, InvalidSelectorError, type SkerryError } from '../errors.ts';

/** Bare, or in a SOAP envelope. Bytes are UTF-8, unless a byte order mark or the XML declaration says otherwise. */
export type XmlDocument = string | Uint8Array;

export interface WriteOptions {
  /** Puts the document in an envelope of this version of SOAP, ready to be posted. */
  soap?: '1.1' | '1.2';
}

const ERRORS: Partial<Record<FaultName, new (message: string) => SkerryError>> = {
  InvalidTopicExpressionFault: InvalidDestinationError,
  MultipleTopicsSpecifiedFault: InvalidDestinationError,
  TopicExpressionDialectUnknownFault: InvalidDestinationError,
  InvalidMessageContentExpressionFault: InvalidSelectorError,
};

export function readDocument<T>(document: XmlDocument, read: (root: XmlElement) => T): T {
  if (typeof document !== 'string' && !(document instanceof Uint8Array)) {
    throw new InvalidDocumentError(`the document is ${typeof document}: give XML as a string or as bytes`);
  }
  return withOwnErrors(() => read(parseXml(document)));
}

export function writeDocument(call: string, options: WriteOptions, write: () => Markup): string {
  checkOptions(call, options, ['soap']);
  const { soap } = options;
  const content = withOwnErrors(write);
  if (soap === undefined) return String(content);
  if (soap !== '1.1' && soap !== '1.2') throw new TypeError(`soap is ${soap}: give '1.1' or '1.2', or leave it out`);
  const env = soap === '1.1' ? 'soap11' : 'soap12';
  return String(xml`<${env}:Envelope${declare(env)}><${env}:Body>${content}</${env}:Body></${env}:Envelope>`);
}

function withOwnErrors<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof XmlError) throw new InvalidDocumentError(error.message);
    if (!(error instanceof DocumentError)) throw error;
    throw new ((error.fault && ERRORS[error.fault]) ?? InvalidDocumentError)(error.message);
  }
}
