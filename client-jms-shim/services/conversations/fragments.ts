import { NO_BYTES } from '../../../wire/bytes.ts';
import { MessageFormatError } from '../../errors.ts';
import { bufferedBytes, type Publication } from '../../mqtt/publication.ts';
import { type Content, FrameProperty } from './frames.ts';

/** With less room than this, the addresses are too long for the packets. */
const SMALLEST_FRAGMENT_BYTES = 64;

/**
 * Cuts a message to fit packets of this size, also when the broker has added the sender's address, twice. The first
 * fragment has the headers. The allowance of `bufferedBytes` covers the head of a frame.
 */
export function fragmentsOf(message: Publication, packetBytes: number, sender: string): Iterable<Content> {
  const roomBeside = (properties: Publication['properties']): number =>
    packetBytes - 2 * Buffer.byteLength(sender) - bufferedBytes({ ...message, payload: NO_BYTES, properties });
  const firstBytes = roomBeside(message.properties);
  if (message.payload.length <= firstBytes) return [message];
  const laterBytes = roomBeside({});
  if (firstBytes >= 0 && laterBytes >= SMALLEST_FRAGMENT_BYTES) return cut(message, firstBytes, laterBytes);
  const fault = `the properties and addresses of a message to ${message.topic} do not fit a packet of ${packetBytes} bytes`;
  throw new MessageFormatError(`${fault}: shorten them, move the properties to the body, or raise --max-packet-bytes`);
}

function* cut({ payload, properties }: Publication, firstBytes: number, laterBytes: number): Iterable<Content> {
  // A fragment may end in the middle of a character, so only the whole is marked as text.
  const { payloadFormatIndicator, ...headers } = properties;
  const userProperties = { ...properties.userProperties, [FrameProperty.bytes]: String(payload.length) };
  if (payloadFormatIndicator) Object.assign(userProperties, { [FrameProperty.text]: 'true' });
  yield { payload: payload.subarray(0, firstBytes), properties: { ...headers, userProperties } };
  for (let start = firstBytes; start < payload.length; start += laterBytes) {
    yield { payload: payload.subarray(start, start + laterBytes), properties: {} };
  }
}
