import { MAX_TRANSACTION_MESSAGES } from '../../../topics/extensions.ts';
import { ByteReader, MalformedError } from '../../../wire/bytes.ts';
import type { Context } from '../../context.ts';
import { Message } from '../../message.ts';
import { PUBLISH } from './codes.ts';
import { readPublish, type Source } from './hot-packets.ts';
import type { Instructions } from './instructions.ts';

// A transaction is one PUBLISH to `$transaction`, whose payload is the PUBLISH packets of its messages.

export interface Part {
  message: Message;
  instructions: Instructions | undefined;
}

/** All of the parts are in memory at once, and an alias would make a few bytes stand for a long topic in each. */
const NO_ALIASES: Source['aliases'] = {
  resolve() {
    throw new MalformedError('it has a topic alias');
  },
};

/** The messages whose PUBLISH packets are the payload of this one. They take its QoS. It throws as `readPublish` does. */
export function readTransaction({ buffer, payloadStart, end, qos }: Message, { topics, calendar }: Context): Part[] {
  const source: Source = { topics, calendar, version: 5, aliases: NO_ALIASES, instructions: undefined };
  const reader = new ByteReader(buffer, payloadStart, end);
  const parts: Part[] = [];
  while (!reader.done) {
    const header = reader.byte();
    if (header >> 4 !== PUBLISH) throw new MalformedError('it holds something else than PUBLISH packets');
    if (parts.length === MAX_TRANSACTION_MESSAGES) {
      throw new MalformedError(`it has more than ${MAX_TRANSACTION_MESSAGES} messages`);
    }
    const message = new Message();
    readPublish(header, new ByteReader(buffer, reader.skip(reader.varint()), reader.offset), source, message);
    message.qos = qos;
    parts.push({ message, instructions: source.instructions });
  }
  return parts;
}
