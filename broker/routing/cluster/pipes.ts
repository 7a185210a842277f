import { z } from 'zod';
import { ByteReader } from '../../../wire/bytes.ts';
import { decodeControl, encodeControl, FrameQueue, RELIABLE } from '../../../wire/link/frames.ts';
import { Link } from '../../../wire/link/link.ts';
import { OPEN, Pipe } from '../../../wire/link/pipe.ts';
import type { Dialer, Stream } from '../../../wire/net/network.ts';
import type { Voucher } from '../../access/permit.ts';
import type { Context } from '../../context.ts';
import type { Membership } from './membership.ts';
import type { Member } from './messages.ts';

const voucher = z.object({
  user: z.string().nullable(),
  proof: z.string(),
  lane: z.string().optional(),
  alias: z.string().optional(),
});

/** The first frame on a link between two members, which it names by incarnation. */
export const pipesHello = z.object({ type: z.literal('pipes'), from: z.string(), to: z.string() });

type PipesHello = z.infer<typeof pipesHello>;

/** The pipes on one link. Only the end that dialled opens any. */
class Bundle {
  readonly pipes = new Map<number, Pipe>();
  link: Link | undefined;
  /** Until there is a link. */
  readonly waiting = new FrameQueue();
  lastNumber = 0;
  cancelDial: (() => void) | undefined;

  constructor(
    readonly member: string,
    readonly dialled: boolean,
  ) {}
}

/** Carries clients' connections to the members that hold their sessions, over one link to each. */
export class Pipes {
  readonly #bundles = new Set<Bundle>();

  constructor(
    private readonly context: Context,
    private readonly dialer: Dialer,
    private readonly membership: Membership,
    private readonly piped: (stream: Stream, vouched: Voucher) => void,
  ) {}

  open(member: Member, vouched: Voucher): Stream {
    const known = [...this.#bundles].find((bundle) => bundle.dialled && bundle.member === member.incarnation);
    const bundle = known ?? this.#dial(member);
    const pipe = this.#add(bundle, ++bundle.lastNumber);
    pipe.say(OPEN, encodeControl(vouched));
    return pipe;
  }

  called(link: Link, { from, to }: PipesHello): void {
    if (to !== this.context.self.incarnation) {
      link.destroy('it is for another broker');
      return;
    }
    const bundle = new Bundle(from, false);
    this.#bundles.add(bundle);
    bundle.link = link;
    link.listener = this.#listenerOf(bundle);
  }

  rosterChanged(): void {
    for (const bundle of this.#bundles) {
      if (!this.membership.members.some(({ incarnation }) => incarnation === bundle.member)) this.#close(bundle);
    }
  }

  #dial({ incarnation, address, name }: Member): Bundle {
    const { clock, self, warnings } = this.context;
    const bundle = new Bundle(incarnation, true);
    this.#bundles.add(bundle);
    bundle.cancelDial = this.dialer.dial(address, {
      connected: (stream) => {
        const link = new Link(clock, stream, this.#listenerOf(bundle));
        link.sendControl({ type: 'pipes', from: self.incarnation, to: incarnation } satisfies PipesHello);
        link.adopt(bundle.waiting);
        bundle.link = link;
      },
      failed: (reason) => {
        warnings.warn(`pipe ${name}`, `cannot reach ${name} at ${address} (${reason}), which holds a client's session`);
        this.#close(bundle);
      },
    });
    return bundle;
  }

  #listenerOf(bundle: Bundle): Link['listener'] {
    return { frame: (frame) => this.#receive(bundle, frame), closed: () => this.#close(bundle) };
  }

  #receive(bundle: Bundle, frame: Buffer): void {
    const reader = new ByteReader(frame);
    const kind = reader.byte();
    const number = reader.varint();
    const body = frame.subarray(reader.offset);
    if (kind !== OPEN) bundle.pipes.get(number)?.receive(kind, body);
    else if (!bundle.dialled && !bundle.pipes.has(number)) {
      const vouched = decodeControl(voucher, body);
      this.piped(this.#add(bundle, number), vouched);
    }
  }

  #add(bundle: Bundle, number: number): Pipe {
    const { clock } = this.context;
    const send = (frame: Buffer): void => {
      // A dropped frame would be a hole in somebody's bytes.
      if (!(bundle.link?.send(frame, RELIABLE) ?? bundle.waiting.push(frame, RELIABLE))) this.#close(bundle);
    };
    const pipe: Pipe = new Pipe(number, send, () => {
      bundle.pipes.delete(number);
      clock.defer(() => pipe.emit('close'));
    });
    bundle.pipes.set(number, pipe);
    return pipe;
  }

  #close(bundle: Bundle): void {
    if (!this.#bundles.delete(bundle)) return;
    if (bundle.link) bundle.link.destroy('its pipes are closed');
    else bundle.cancelDial?.();
    for (const pipe of bundle.pipes.values()) pipe.destroy();
  }
}
