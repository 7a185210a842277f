import { ByteReader, ByteWriter } from '../../wire/bytes.ts';

/** A will as a client gives it. */
export interface Will {
  message: Buffer;
  delayS: number;
  /** The message's expiry, which runs from its publication. 0 is none. */
  lifeMs: number;
}

/** A will as the ledger has it. */
export interface Testament extends Will {
  broker: string;
  user: string | null;
  /** At that broker. Empty if it has none. */
  lane: string;
  /** The network time of its connection, which tells it from the client's other wills. */
  since: number;
  /** Its session's, whose end makes it due too. */
  expiryS: number;
}

export function encodeTestament({ broker, user, lane, since, delayS, expiryS, lifeMs, message }: Testament): Buffer {
  const out = new ByteWriter();
  out.text(broker);
  out.text(user ?? '');
  out.text(lane);
  for (const number of [since, delayS, expiryS, lifeMs]) out.varint(number);
  out.bytes(message);
  return out.take();
}

export function decodeTestament(value: Buffer): Testament {
  const reader = new ByteReader(value);
  return {
    broker: reader.text(),
    user: reader.text() || null,
    lane: reader.text(),
    since: reader.varint(),
    delayS: reader.varint(),
    expiryS: reader.varint(),
    lifeMs: reader.varint(),
    message: value.subarray(reader.offset),
  };
}
