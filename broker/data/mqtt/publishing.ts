import type { ByteReader } from '../../../wire/bytes.ts';
import type { Outcome } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message } from '../../message.ts';
import type { Data } from '../data.ts';
import type { Session } from '../session.ts';
import { PUBACK, PUBCOMP, PUBREC, PUBREL, Reason, type Version, Violation } from './codes.ts';
import { RETAIN, readAcknowledgement, readPublish, readReason, writeAcknowledgement } from './hot-packets.ts';
import type { SocketWriter } from './socket-writer.ts';

const REASONS = {
  unwanted: Reason.noMatchingSubscribers,
  sent: Reason.success,
  stored: Reason.success,
  refused: Reason.quotaExceeded,
};

/** Handles one connected client's PUBLISH packets, and the acknowledgements of both directions. */
export class Publishing {
  constructor(
    private readonly context: Context,
    private readonly data: Data,
    private readonly session: Session,
    private readonly writer: SocketWriter,
    private readonly version: Version,
  ) {}

  /** A `deferred` packet has not been answered, and must be handled again. */
  publish(header: number, reader: ByteReader, message: Message): Outcome {
    const { session, version } = this;
    const packetId = readPublish(header, reader, version, this.context.topics, message);
    if (header & RETAIN && version === 5) {
      throw new Violation(Reason.retainNotSupported, 'retained messages are not supported');
    }
    // The first copy may still be on its way to the disk.
    const outcome = message.qos === 2 && session.hasReceived(packetId) ? 'stored' : this.data.publish(message, session);
    if (message.qos === 0 || outcome === 'deferred') return outcome;
    if (outcome === 'refused' && version < 5) {
      throw new Violation(Reason.quotaExceeded, `there is no room for its message to ${JSON.stringify(message.topic)}`);
    }
    const awaitsRelease = message.qos === 2 && outcome !== 'refused';
    if (awaitsRelease) session.markReceived(packetId);
    const out = this.writer.acknowledgements(outcome === 'stored' || (awaitsRelease && session.durable));
    writeAcknowledgement(out, message.qos === 1 ? PUBACK : PUBREC, packetId, REASONS[outcome], version);
    return outcome;
  }

  acknowledgement(header: number, reader: ByteReader): void {
    const { session, version, writer } = this;
    const packetId = readAcknowledgement(header, reader);
    const reason = readReason(reader, version);
    const type = header >> 4;
    if (type === PUBREL) {
      const answer = session.markReleased(packetId) ? Reason.success : Reason.packetIdentifierNotFound;
      // After PUBCOMP the client uses the id again, and a broker that had forgotten the release would drop that message.
      writeAcknowledgement(writer.acknowledgements(session.durable), PUBCOMP, packetId, answer, version);
    } else if (type !== PUBREC || reason >= Reason.failure) {
      session.outbound?.completed(packetId);
    } else if (!session.outbound?.received(packetId)) {
      writeAcknowledgement(writer.now, PUBREL, packetId, Reason.packetIdentifierNotFound, version);
    }
  }
}
