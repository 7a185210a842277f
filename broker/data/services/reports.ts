import { z } from 'zod';
import type { Failure } from '../../../topics/services.ts';
import { MalformedError } from '../../../wire/bytes.ts';
import { decodeControl, encodeControl } from '../../../wire/link/frames.ts';
import type { Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import { Message } from '../../message.ts';
import { type Postmark, REPORT } from '../../postmark.ts';
import { FAILURES } from './notices.ts';
import { bytesOf, type Slip, slip } from './slip.ts';

const FULL_BYTES = 64 * 2 ** 10;
const TICKET_BYTES = 16;

/** What has become of one origin's messages to one instance, by their tickets. */
const report = z.object({
  broker: z.string(),
  address: z.string(),
  taken: z.array(z.int()),
  /** Those that failed on arrival have a slip, since the origin keeps none at QoS 0 or across a restart. */
  failed: z.array(
    z.object({ ticket: z.int(), reason: z.enum(Object.keys(FAILURES) as Failure[]), slip: slip.optional() }),
  ),
});

export type Report = z.infer<typeof report>;

interface Draft {
  origin: Postmark;
  report: Report;
  bytes: number;
}

/** Reports go to the origins once a tick, and travel as messages do: in order, and reliably if what they tell of did. */
export class Reports {
  readonly #drafts: Draft[] = [];
  /** The latest for each origin, QoS and instance. */
  readonly #open = new Map<string, Draft>();

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly received: (report: Report) => void,
  ) {}

  taken(origin: Postmark, address: string): void {
    this.#draft(origin, address, TICKET_BYTES).taken.push(origin.ticket);
  }

  failed(origin: Postmark, address: string, reason: Failure, slip?: Slip): void {
    const bytes = slip ? bytesOf(slip) : 3 * TICKET_BYTES;
    this.#draft(origin, address, bytes).failed.push({ ticket: origin.ticket, reason, slip });
  }

  /** From another broker. */
  receive({ payload }: Message): void {
    try {
      this.received(decodeControl(report, payload));
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.context.warnings.warn('malformed', `skipping a report from another broker: ${error.message}`);
    }
  }

  flush(): void {
    this.#open.clear();
    for (const draft of this.#drafts.splice(0)) this.#send(draft);
  }

  #draft(origin: Postmark, address: string, bytes: number): Report {
    const key = `${origin.broker} ${origin.ticket > 0} ${address}`;
    let draft = this.#open.get(key);
    if (!draft || draft.bytes >= FULL_BYTES) {
      draft = { origin, report: { broker: this.context.self.identity, address, taken: [], failed: [] }, bytes: 0 };
      this.#open.set(key, draft);
      this.#drafts.push(draft);
    }
    draft.bytes += bytes;
    return draft.report;
  }

  #send({ origin: { cluster, broker, ticket }, report }: Draft): void {
    if (broker === this.context.self.identity) {
      this.received(report);
      return;
    }
    const fields = { qos: Number(ticket > 0), groupsOnly: true, picks: [{ share: REPORT, cluster, broker }] };
    this.routing.publish(Object.assign(Message.of(REPORT, encodeControl(report)), fields), true);
  }
}
