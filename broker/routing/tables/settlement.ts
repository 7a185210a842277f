import type { Context } from '../../context.ts';
import type { Membership } from '../cluster/membership.ts';
import type { BrokerRecord } from './broker-record.ts';
import type { Chores } from './chores.ts';
import type { Confirmations } from './confirmations.ts';
import type { TableMessage } from './messages.ts';
import type { Partner, Partners } from './partners.ts';
import { WaitingRoom } from './waiting-room.ts';

type Settle = Extract<TableMessage, { type: 'settle' }>;

/** Finds out when the network knows this broker's interest, which is what a SUBACK waits for. */
export class Settlement {
  readonly #waiting: WaitingRoom;
  #askAgain = false;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly partners: Partners,
    private readonly own: BrokerRecord,
    private readonly confirmations: Confirmations,
    private readonly chores: Chores,
  ) {
    this.#waiting = new WaitingRoom(context);
  }

  waitFor(action: (confirmed: boolean) => void): void {
    this.#waiting.add(action);
  }

  /** The representative is another now, or may have missed the question. */
  askAgain(): void {
    this.#askAgain = true;
  }

  /** For those who wait. This broker's record must hold all that they wait for. */
  ask(inOffice: boolean): void {
    const { role } = this.membership;
    const { representative } = this.partners;
    const alone = role === 'offline' || role === 'refused';
    if (!alone && !inOffice && !representative?.introduced) return;
    const ticket = this.#waiting.issue(this.#askAgain);
    this.#askAgain = false;
    if (ticket === undefined) return;
    const { version } = this.own;
    if (alone) this.answered(ticket);
    else if (representative) representative.send({ type: 'settle', ticket, version });
    else this.confirmations.request(this.context.self.incarnation, version, () => this.answered(ticket));
  }

  /** On the representative, for a member's question. */
  asked(incarnation: string, member: Partner, { ticket, version }: Settle): void {
    this.confirmations.request(incarnation, version, () => member.send({ type: 'settled', ticket }));
  }

  /** A starting broker has its tables only once they are in the index. */
  answered(ticket: number): void {
    this.chores.after(() => this.#waiting.confirm(ticket));
  }
}
