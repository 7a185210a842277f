import { ByteWriter } from '../../../wire/bytes.ts';

// The LAN channel's datagrams: a kind (1 byte), numbers (varints), and the rest.

/** The sender's number for this datagram, then chunks of frames. */
export const NUMBERED = 1;
/** The number that the receiver needs next (0: it has not been told where to start), then those it misses. */
export const RECEIPT = 2;
/** The number from which the sender will serve this receiver. */
export const START = 3;
/** By multicast: the CRC-32 of the incarnation of each member that is to echo it. */
export const GROUP_PROBE = 4;
export const GROUP_ECHO = 5;
/** By unicast, to tell a member that multicast does not reach from one that nothing does. */
export const OWN_PROBE = 6;
export const OWN_ECHO = 7;
/** The CRC-32 of the incarnation of each member for which the sender has given up multicast. */
export const UNREACHED = 8;

export function channelDatagram(kind: number, numbers: number[]): ByteWriter {
  const out = new ByteWriter();
  out.byte(kind);
  for (const number of numbers) out.varint(number);
  return out;
}
