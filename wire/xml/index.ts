// Reads XML that may be hostile, within limits, and writes XML in which text stays text.

export { quote } from '../quote.ts';
export { decodeXml, mediaType } from './charset.ts';
export { XmlElement } from './element.ts';
export { XmlError } from './errors.ts';
export { type Bindings, isBindable, isName, isXmlText, type QName } from './grammar.ts';
export { attribute, type Content, declarations, Markup, textNode, xml } from './markup.ts';
export { MAX_DEPTH, MAX_NODES, outline } from './outline.ts';
export { parseXml } from './parse.ts';
