import { ByteReader, MalformedError } from '../../../wire/bytes.ts';
import type { FrameKind } from '../../../wire/link/frames.ts';
import type { Network } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import {
  GROUP_ECHO,
  GROUP_PROBE,
  NUMBERED,
  OWN_ECHO,
  OWN_PROBE,
  RECEIPT,
  START,
  UNREACHED,
} from './channel-datagrams.ts';
import { ChannelReceiver } from './channel-receiver.ts';
import { ChannelSender } from './channel-sender.ts';
import type { Member } from './messages.ts';
import type { Reach } from './reach.ts';

interface ChannelListener {
  frame(sender: string, frame: Buffer): void;
  /** Some of that member's frames will never come. */
  gap(sender: string): void;
}

/** The LAN channel: each member's frames reach all the others, whole and in order, for as long as both are members. */
export class Channel {
  readonly #sender: ChannelSender;
  readonly #receivers = new Map<string, ChannelReceiver>();
  #others: readonly Member[] = [];

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    private readonly reach: Reach,
    private readonly listener: ChannelListener,
  ) {
    this.#sender = new ChannelSender(context, network, reach);
  }

  /** Whether there is anybody to send to. */
  get heard(): boolean {
    return this.#others.length > 0;
  }

  /** Of the control frames that wait. */
  get controlBytes(): number {
    return this.#sender.controlBytes;
  }

  /** The members that have long taken nothing. */
  get stuck(): Member[] {
    return this.#sender.stuck.flatMap((incarnation) => this.#find(incarnation) ?? []);
  }

  connect(members: readonly Member[]): void {
    this.#others = members.filter(({ incarnation }) => incarnation !== this.context.self.incarnation);
    this.#sender.serve(this.#others, members[0]);
    for (const known of this.#receivers.keys()) if (!this.#find(known)) this.#receivers.delete(known);
    for (const { incarnation } of this.#others) {
      if (!this.#receivers.has(incarnation)) this.#receivers.set(incarnation, this.#receiverOf(incarnation));
    }
  }

  /** False if the queue is full, and the frame was dropped. Frames of one kind and flow keep their order. */
  send(frame: Buffer, kind: FrameKind, flow = ''): boolean {
    return this.#sender.send(frame, kind, flow);
  }

  /** Runs once the members have all that was sent so far. */
  whenReceived(action: () => void): void {
    this.#sender.whenReceived(action);
  }

  receive(sender: string, datagram: Buffer, source: string): void {
    const reader = new ByteReader(datagram);
    const kind = reader.byte();
    if (kind === NUMBERED) this.#receivers.get(sender)?.numbered(readNumber(reader), reader);
    else if (kind === START) this.#receivers.get(sender)?.start(readNumber(reader));
    else if (kind === RECEIPT) this.#sender.receipt(sender, reader.varint(), readRest(reader));
    else if (kind === GROUP_PROBE) this.reach.probedInGroup(readRest(reader), source);
    else if (kind === OWN_PROBE) this.reach.probedAlone(source);
    else if (kind === GROUP_ECHO) this.reach.echoedGroup(sender);
    else if (kind === OWN_ECHO) this.reach.echoedAlone(sender);
    else if (kind === UNREACHED) this.reach.reported(sender, readRest(reader));
    else throw new MalformedError(`a datagram is of the unknown kind ${kind}`);
  }

  #find(incarnation: string): Member | undefined {
    return this.#others.find((member) => member.incarnation === incarnation);
  }

  #receiverOf(sender: string): ChannelReceiver {
    return new ChannelReceiver(this.context.clock, {
      frame: (frame) => this.listener.frame(sender, frame),
      gap: () => this.listener.gap(sender),
      reply: (datagram) => {
        const member = this.#find(sender);
        if (member) this.network.unicast(datagram, member.lan);
      },
    });
  }
}

function readNumber(reader: ByteReader): number {
  const number = reader.varint();
  if (number === 0) throw new MalformedError('a datagram has the number 0');
  return number;
}

function readRest(reader: ByteReader): number[] {
  const numbers: number[] = [];
  while (!reader.done) numbers.push(reader.varint());
  return numbers;
}
