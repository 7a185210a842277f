import type { Message, Qos } from '../../message.ts';
import type { Outbound } from '../outbound.ts';
import type { Session } from '../session.ts';
import type { Grant } from '../subscription.ts';

/** More would sit with a slow member while others are idle. */
const MAX_LOANS = 256;
const MAX_LOAN_BYTES = 4 * 2 ** 20;

/** A message that a member has been given, and has not acknowledged. */
export interface Loan {
  /** As the group had it. */
  message: Buffer;
  qos: Qos;
  /** Counts the group's messages. */
  serial: number;
  /** Lets the group's queue forget it. Undefined once that is done. */
  settle: (() => void) | undefined;
}

/** A session in a shared group. */
export class Member {
  /** By their numbers in the session's queue. */
  readonly loans = new Map<number, Loan>();
  #loanBytes = 0;

  constructor(
    readonly session: Session,
    public grant: Grant,
  ) {}

  get hasRoom(): boolean {
    const { outlet } = this.session;
    return (
      outlet !== undefined && this.loans.size < Math.min(outlet.window, MAX_LOANS) && this.#loanBytes < MAX_LOAN_BYTES
    );
  }

  /** QoS 2 moves from the group's queue in one transaction, and must not be sent before that is synced. */
  give(message: Message, qos: Qos): void {
    const { retain, identifiers } = message;
    message.retain = retain && this.grant.keepsRetain;
    message.identifiers = this.grant.identifiers;
    message.lent = qos === 1;
    this.session.deliver(message, qos, qos === 2, undefined);
    Object.assign(message, { retain, identifiers, lent: false });
  }

  /** For the message that was just given. */
  lend(loan: Loan, repaid: () => void): void {
    const outbound = this.session.outbound as Outbound;
    const number = outbound.last;
    this.loans.set(number, loan);
    this.#loanBytes += loan.message.length;
    outbound.onDone(number, () => {
      this.#close(number, loan);
      repaid();
    });
  }

  /** Lets the group's queue forget the loans up to a serial. */
  adoptLoans(serial: number): void {
    for (const [number, loan] of this.loans) {
      if (loan.serial > serial) return;
      this.session.outbound?.adopt(number);
      loan.settle?.();
      loan.settle = undefined;
    }
  }

  /** Takes back what another member may be given: QoS 2 only if it was never sent [MQTT-4.8.2-5]. */
  recall(): Buffer[] {
    const outbound = this.session.outbound as Outbound;
    const recalled = [...this.loans].filter(([number, { qos }]) => qos === 1 || !outbound.wasSent(number));
    for (const [number, loan] of recalled) {
      outbound.withdraw(number);
      this.#close(number, loan);
    }
    return recalled.map(([, { message }]) => message);
  }

  #close(number: number, loan: Loan): void {
    this.loans.delete(number);
    this.#loanBytes -= loan.message.length;
    loan.settle?.();
  }
}
