import type { Failure } from '../../../topics/services.ts';
import type { Obstacle, Routing } from '../../boundary.ts';
import type { Context } from '../../context.ts';
import type { Message, Pick } from '../../message.ts';
import type { Postmark } from '../../postmark.ts';
import { mayBeAnswer } from './answers.ts';
import type { Notices } from './notices.ts';
import type { Report } from './reports.ts';
import { bytesOf, type Slip, slipOf } from './slip.ts';

const MAX_ACCOUNT_BYTES = 16 * 2 ** 20;
const MAX_BYTES = 256 * 2 ** 20;
const STANDSTILL_MS = 2000;

/** What one instance has been sent, and has not been reported on. */
interface Account {
  pick: Pick;
  /** That of its broker, which has another once it has been away or restarted. */
  hostId: number | undefined;
  /** By ticket. */
  slips: Map<number, Slip>;
  bytes: number;
  movedAtMs: number;
}

/** Follows this broker's QoS 1 and 2 messages to services, until each is taken or its sender has been told otherwise. */
export class Tracker {
  /** By broker and address. */
  readonly #accounts = new Map<string, Account>();
  /** Those of earlier starts are lower. */
  readonly #firstTicket: number;
  #nextTicket: number;
  #bytes = 0;

  constructor(
    private readonly context: Context,
    private readonly routing: Routing,
    private readonly notices: Notices,
  ) {
    this.#firstTicket = this.#nextTicket = context.calendar.freshSerial;
  }

  /** Senders are slowed to the pace of an instance that is far behind, and refused if it stands still. */
  obstacle(message: Message, { broker, share }: Pick): Obstacle | undefined {
    const { warnings, wheel } = this.context;
    const account = this.#accounts.get(keyOf(broker, share));
    // Instances that are up to date go on, however many others have stalled.
    const limitBytes = this.#bytes < MAX_BYTES ? MAX_ACCOUNT_BYTES : 0;
    if (!account || account.bytes < limitBytes) return undefined;
    if (account.bytes < 2 * limitBytes && mayBeAnswer(message)) return undefined;
    if (wheel.nowMs - account.movedAtMs < STANDSTILL_MS) return 'deferred';
    const fault = `it has left ${account.slips.size} unacknowledged`;
    warnings.warn(`stalled ${share}`, `refusing messages to ${JSON.stringify(share)}: ${fault}`);
    return 'refused';
  }

  /** Gives the message its ticket. */
  follow(message: Message): void {
    const ticket = this.#nextTicket++;
    message.postmark = { ...(message.postmark as Postmark), ticket };
    const slip = slipOf(message);
    const bytes = bytesOf(slip);
    for (const pick of message.picks) {
      const account = this.#open(pick);
      account.slips.set(ticket, slip);
      account.bytes += bytes;
      this.#bytes += bytes;
    }
  }

  reported({ broker, address, taken, failed }: Report): void {
    const account = this.#accounts.get(keyOf(broker, address));
    if (account) for (const ticket of taken) this.#close(account, ticket);
    for (const { ticket, reason, slip } of failed) this.#fail(account, address, ticket, reason, slip);
  }

  withdrawn(message: Message, { share }: Pick): void {
    const { ticket } = message.postmark as Postmark;
    // One of this start has an account, which is about to be closed.
    if (ticket < this.#firstTicket) this.notices.undelivered(slipOf(message), 'unreachable', share);
  }

  tick(): void {
    for (const account of this.#accounts.values()) this.#audit(account);
  }

  #open(pick: Pick): Account {
    const key = keyOf(pick.broker, pick.share);
    const known = this.#accounts.get(key);
    if (known && this.#audit(known)) return known;
    const account = {
      pick,
      hostId: this.#hostId(pick),
      slips: new Map(),
      bytes: 0,
      movedAtMs: this.context.wheel.nowMs,
    };
    this.#accounts.set(key, account);
    return account;
  }

  /** False if no report can be counted on any more. The account is then closed. */
  #audit(account: Account): boolean {
    const { pick, hostId, slips } = account;
    if (hostId !== undefined && hostId === this.#hostId(pick)) return true;
    for (const ticket of slips.keys()) this.#fail(account, pick.share, ticket, 'unreachable', undefined);
    return false;
  }

  #hostId({ cluster, broker }: Pick): number | undefined {
    return this.routing.services.host(cluster, broker)?.id;
  }

  /** Of a ticket of this start that is no longer followed, the sender has been told already. */
  #fail(account: Account | undefined, address: string, ticket: number, reason: Failure, given: Slip | undefined): void {
    const slip = (account && this.#close(account, ticket)) ?? (ticket < this.#firstTicket ? given : undefined);
    if (slip) this.notices.undelivered(slip, reason, address);
  }

  #close(account: Account, ticket: number): Slip | undefined {
    const { pick, slips } = account;
    const slip = slips.get(ticket);
    if (!slip) return undefined;
    slips.delete(ticket);
    account.bytes -= bytesOf(slip);
    this.#bytes -= bytesOf(slip);
    account.movedAtMs = this.context.wheel.nowMs;
    if (slips.size === 0) this.#accounts.delete(keyOf(pick.broker, pick.share));
    return slip;
  }
}

function keyOf(broker: string, address: string): string {
  return `${broker} ${address}`;
}
