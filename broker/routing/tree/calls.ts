import { z } from 'zod';
import type { Clock } from '../../../wire/clock.ts';
import { ignore } from '../../../wire/ignore.ts';
import { decodeControl } from '../../../wire/link/frames.ts';
import { Link, type LinkListener } from '../../../wire/link/link.ts';
import { report } from '../../../wire/manager-protocol.ts';
import type { Stream } from '../../../wire/net/network.ts';
import { pipesHello } from '../cluster/pipes.ts';
import { type Answer, answer, type Hello, hello, type Knock, knock } from './messages.ts';

// The first two frames of a link: the caller's opening, and the answer.

/** From another cluster, from a member with pipes, or from a site that takes this broker for its manager. */
const opening = z.discriminatedUnion('type', [hello, knock, pipesHello, report]);

/** If the link closes first, `answered` gets the reason. */
export function call(
  clock: Clock,
  stream: Stream,
  first: Hello | Knock,
  answered: (answer: Answer | string) => void,
): Link {
  const link = new Link(clock, stream, {
    frame: (frame) => {
      const decoded = decodeControl(answer, frame);
      link.listener = { frame: ignore, closed: ignore };
      answered(decoded);
    },
    closed: answered,
  });
  link.sendControl(first);
  return link;
}

export function awaitHello(
  clock: Clock,
  stream: Stream,
  greeted: (link: Link, first: z.infer<typeof opening>) => void,
): Link {
  const listener: LinkListener = {
    frame: (frame) => {
      const decoded = decodeControl(opening, frame);
      link.listener = { frame: ignore, closed: ignore };
      greeted(link, decoded);
    },
    closed: ignore,
  };
  const link = new Link(clock, stream, listener, 'answering');
  return link;
}

export function turnAway(link: Link, refusal: Answer): void {
  link.sendControl(refusal);
  link.close();
}
