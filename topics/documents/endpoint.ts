import { type Markup, parseXml, type XmlElement, xml } from '../../wire/xml/index.ts';
import { DocumentError } from './document-error.ts';
import { declare, NS, type Tag } from './namespaces.ts';

/** A WS-Addressing endpoint reference. It is plain JSON, to be stored. */
export interface Endpoint {
  address: string;
  /** The reference parameters, each a standalone XML element. */
  parameters?: readonly string[];
}

/** An endpoint is stored, and sent with every message to it. */
export const MAX_ENDPOINT_CHARS = 16_384;

const MARK = { namespace: NS.wsa, name: 'IsReferenceParameter', value: 'true' };

/** Reads any element of the type EndpointReferenceType, such as a ConsumerReference. */
export function readEndpoint(reference: XmlElement): Endpoint {
  const addressElement = reference.child(NS.wsa, 'Address') ?? reference.child(NS.wsa2004, 'Address');
  const address = addressElement?.text.trim();
  if (!addressElement || !address) {
    throw new DocumentError(`${reference.name} has no address: give it an Address in the namespace ${NS.wsa}`);
  }

  let chars = 0;
  const counted = (text: string): string => {
    chars += text.length;
    if (chars <= MAX_ENDPOINT_CHARS) return text;
    throw new DocumentError(`${reference.name} is longer than ${MAX_ENDPOINT_CHARS} characters: shorten it`);
  };
  counted(address);
  // The draft of 2004 has properties too, which become headers as parameters do.
  const parameters = ['ReferenceProperties', 'ReferenceParameters']
    .flatMap((name) => reference.child(addressElement.namespace, name)?.children ?? [])
    .map((parameter) => counted(parameter.fragment().toString()));
  return parameters.length > 0 ? { address, parameters } : { address };
}

export function writeEndpoint(tag: Tag, { address, parameters = [] }: Endpoint, attributes?: Markup): Markup {
  // They are strings, which anyone may have made: only parsing shows that each is one element.
  const elements = parameters.map((parameter) => parseXml(parameter).fragment());
  return xml`
    <${tag}${declare('wsa')}${attributes}>
      <wsa:Address>${address}</wsa:Address>
      ${elements.length > 0 ? xml`<wsa:ReferenceParameters>${elements}</wsa:ReferenceParameters>` : undefined}
    </${tag}>`;
}

/** The SOAP headers that a message to this endpoint must have, beside wsa:To (WS-Addressing SOAP Binding, 3.4). */
export function writeReferenceHeaders({ parameters = [] }: Endpoint): Markup {
  return xml`${parameters.map((parameter) => parseXml(parameter).fragmentWith(MARK, 'wsa'))}`;
}
