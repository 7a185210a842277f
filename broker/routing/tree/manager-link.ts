import { decodeControl, encodeControl, FLEETING } from '../../../wire/link/frames.ts';
import { Link } from '../../../wire/link/link.ts';
import { Redialer } from '../../../wire/link/redialer.ts';
import {
  type FromManager,
  fromManager,
  type Lead,
  type Outcome,
  type Query,
  type Report,
  type ToManager,
} from '../../../wire/manager-protocol.ts';
import type { Dialer, Stream } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import type { ManagerAddress } from '../cluster/manager-address.ts';

interface ManagerListener {
  changed(): void;
  introduced(leads: Lead[]): void;
  asked(query: Query, answer: (outcome: Outcome) => void): void;
}

/** A representative's link to the manager. The cluster is registered for as long as it is up. */
export class ManagerLink {
  /** The manager's last word. A placement ends with the link, and a refusal when the manager cannot be reached. */
  verdict: Extract<FromManager, { type: 'placement' | 'taken' }> | undefined;
  /** Why the manager cannot be reached. */
  problem: string | undefined;
  #link: Link | undefined;
  #reported: string | undefined;
  readonly #redialer: Redialer;

  constructor(
    private readonly context: Context,
    dialer: Dialer,
    private readonly address: ManagerAddress,
    private readonly listener: ManagerListener,
  ) {
    this.#redialer = new Redialer(context.clock, dialer, {
      connected: (stream) => this.#connected(stream),
      failed: (reason) => this.#failed(reason),
    });
  }

  /** Whether there is a manager, and nothing yet says that it is out of reach. */
  get hopeful(): boolean {
    return this.address.current !== undefined && this.problem === undefined;
  }

  get root(): Lead | undefined {
    return (this.verdict?.type === 'placement' && this.verdict.root) || undefined;
  }

  /** Keeps the link up and the manager informed. */
  report(report: Report): void {
    const text = JSON.stringify(report);
    if (!this.#link) {
      if (this.address.current !== undefined) this.#redialer.dial(this.address.current);
    } else if (text !== this.#reported) {
      this.#reported = text;
      this.#link.sendControl(report);
    }
  }

  tell(message: Exclude<ToManager, Report>): void {
    this.#link?.sendControl(message);
  }

  close(): void {
    this.#redialer.cancel();
    this.#link?.close();
  }

  #asked(query: Query): void {
    const link = this.#link;
    const { clock } = this.context;
    const sinceMs = clock.nowMs();
    this.listener.asked(query, (outcome) => {
      const answer = { type: 'outcome', ticket: query.ticket, workMs: clock.nowMs() - sinceMs, ...outcome };
      // As data, a long answer holds up no report.
      link?.send(encodeControl(answer), FLEETING);
    });
  }

  #failed(reason: string): void {
    if (this.problem === undefined) this.listener.changed();
    this.verdict = undefined;
    this.problem = `cannot reach the manager at ${this.address.current} (${reason}): no new cluster can join meanwhile`;
    this.context.warnings.warn('manager', this.problem);
  }

  #connected(stream: Stream): void {
    this.#reported = undefined;
    this.#link = new Link(this.context.clock, stream, {
      frame: (frame) => {
        const message = decodeControl(fromManager, frame);
        if (message.type === 'leads') return this.listener.introduced(message.leads);
        if (message.type === 'query') return this.#asked(message);
        if (message.type === 'absent') return this.#failed(message.reason);
        this.verdict = message;
        this.problem = undefined;
        this.listener.changed();
      },
      closed: () => {
        this.#link = undefined;
        if (this.verdict?.type === 'placement') this.verdict = undefined;
      },
    });
    this.listener.changed();
  }
}
