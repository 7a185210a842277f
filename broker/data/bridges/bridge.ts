import { quote } from '../../../wire/quote.ts';
import type { Attendance } from '../../boundary.ts';
import { type BridgeAddress, bridgeShareOf } from '../../bridge-share.ts';
import type { Context } from '../../context.ts';
import { interestOf, MIN_HOLD_S } from '../../interest.ts';
import { type Message, NO_PICKS } from '../../message.ts';
import type { Data } from '../data.ts';
import { type Letter, Mailbox } from '../mailbox.ts';
import { Crossings } from './crossings.ts';
import { Echoes } from './echoes.ts';
import { Hosting } from './hosting.ts';
import { Mapping } from './mapping.ts';
import { addressOf } from './picks.ts';
import type { Plan } from './remote.ts';
import { Runner } from './runner.ts';
import type { Spans } from './spans.ts';

/** A queue outlasts its bridge's settings for this long, in case they were left out by mistake. */
const UNCLAIMED_S = 24 * 3600;
/** Messages that were picked for this broker may still be on their way. */
const DRAIN_S = 60;
const REPORT_MS = 5000;
const PASSED_LETTERS = 2000;
const PASSED_BYTES = 2 * 2 ** 20;

const ATTENDANCE = { undecided: 'waiting', host: 'ready', standby: 'draining' } as const;

/**
 * A bridge as one member has it: a queue, and a seat for each `out` filter. The host sends its queue to the remote.
 * Any other member passes its own on to the host, also one that no longer has the bridge in its settings.
 */
export class Bridge {
  readonly hosting: Hosting;
  runner: Runner | undefined;
  /** The broker is stopping. */
  leaving = false;
  readonly #address: BridgeAddress;
  readonly #mapping: Mapping | undefined;
  readonly #shares: string[];
  #mailbox: Mailbox;
  #attendance: Attendance | undefined;

  constructor(
    private readonly context: Context,
    private readonly data: Data,
    private readonly spans: Spans,
    readonly name: string,
    readonly plan: Plan | undefined,
  ) {
    this.#address = addressOf(context.self.cluster, name, plan);
    this.#mapping = plan && new Mapping(plan);
    // Nothing is published under $SYS, but with a seat there, origins go on holding what they have picked this broker for.
    const filters = this.#mapping?.outFilters.length ? this.#mapping.outFilters : ['$SYS'];
    this.#shares = filters.map((filter) => bridgeShareOf(this.#address, filter));
    this.hosting = new Hosting(context, data.routing, name);
    this.#mailbox = this.#openMailbox();
    this.#takeSeats(plan ? 'waiting' : 'draining');
  }

  get backlog(): number {
    return this.#mailbox.owed;
  }

  get backlogBytes(): number {
    return this.#mailbox.session.backlogBytes;
  }

  /** Without what may be secret. */
  get url(): string {
    return this.plan?.url.replace(/^(\w+:\/\/[^/?]+).*/, '$1') ?? this.hosting.record.url;
  }

  /** A message that was picked for this broker. */
  take(picked: Message): void {
    const { counters, limits } = this.context;
    const { routing } = this.data;
    // If this broker is lost, the next host is given all that it has not acknowledged.
    if (picked.qos > 0 && !routing.site.alone) routing.acknowledgeSoon();
    if (routing.isLocal(picked.topic)) return;
    const message = Object.assign(picked.copy(), { picks: NO_PICKS, groupsOnly: false });
    // A late one must not replace a newer value at the remote.
    if (message.retain && message.stamp > 0 && !this.data.retained.noteLive(picked)) {
      if (message.qos === 0 || message.empty) return;
      message.retain = false;
    }
    // A retained one must not overtake an older value, nor an ordered one anything.
    const keepsPlace = message.retain || picked.ordered;
    const fleeting = message.qos === 0 && !(keepsPlace && this.runner?.state.protocol && !this.runner.outflow.caughtUp);
    if (fleeting && this.runner) this.runner.outflow.sendFleeting(message);
    else if (fleeting) counters.dropped++;
    else if (this.backlogBytes < 2 * limits.maxQueueBytes) this.#mailbox.put(message);
    else this.#giveUp(message.topic, 'its queue is full; raise --max-queue-bytes');
  }

  /** False once it is over. */
  tick(): boolean {
    const { plan, hosting } = this;
    if (this.data.routing.twin) {
      this.stop();
      return true;
    }
    if (plan && !this.leaving) hosting.claim(this.url);
    else if (!this.runner) hosting.resign();
    const isHost = hosting.role === 'host' && plan !== undefined;
    if (isHost && !this.runner && !this.leaving) this.#run(plan);
    if (!isHost && this.runner) this.stop();
    if (plan) this.#takeSeats(this.leaving && isHost ? 'waiting' : ATTENDANCE[hosting.role]);
    this.runner?.tick();
    this.#report();
    this.#passOn();
    return plan !== undefined || !this.#endIfUnclaimed();
  }

  stop(): void {
    if (!this.runner) return;
    this.runner.close();
    this.runner = undefined;
    this.context.logger.info(`bridge ${this.name} no longer runs here`);
  }

  #run(plan: Plan): void {
    const { context, data, spans, name } = this;
    const address = this.#address;
    const crossings = new Crossings(context, `${address.remote}/${name}`);
    const own = { plan, address, mapping: this.#mapping as Mapping, crossings, echoes: new Echoes() };
    const giveUp = (topic: string, cause: string): void => this.#giveUp(topic, cause);
    this.hosting.update({ url: this.url, hostName: context.self.name });
    this.runner = new Runner({ context, data, spans, giveUp, ...own }, this.hosting, () => this.#mailbox);
    context.logger.info(`bridge ${name} runs here`);
  }

  #report(): void {
    const { runner, hosting, context, name } = this;
    if (!runner) return;
    const { protocol, problem, lastError } = runner.state;
    const known = hosting.record;
    const due = context.wheel.strikes(REPORT_MS);
    if (!due && protocol === known.protocol && problem === known.problem) return;
    if (problem && problem !== known.problem)
      context.warnings.warn(`bridge ${name} ${problem}`, `bridge ${name}: ${problem}`);
    // What is only under way is no news to the other members.
    hosting.update({ protocol, problem, lastError, backlog: runner.outflow.caughtUp ? 0 : this.backlog });
  }

  /** Each message leaves the queue in the transaction that logs it for the host. */
  #passOn(): void {
    const { self, store } = this.context;
    const { routing } = this.data;
    const broker = this.hosting.role === 'standby' ? this.hosting.successor : undefined;
    if (!broker || this.backlog === 0 || store.congested) return;
    const picks = [{ share: this.#shares[0] as string, cluster: self.cluster, broker }];
    const passed: Letter[] = [];
    for (const letter of this.#mailbox.peek(PASSED_LETTERS, PASSED_BYTES)) {
      const outcome = routing.publish(Object.assign(letter.message.copy(), { picks, groupsOnly: true, attempts: 0 }));
      if (outcome === 'refused' || outcome === 'deferred') break;
      passed.push(letter);
    }
    this.#mailbox.settle(passed);
  }

  #endIfUnclaimed(): boolean {
    const { routing } = this.data;
    const unclaimedS = this.context.uptime.secondsSince(this.#mailbox.session.leftAtS as number);
    const drained = unclaimedS >= DRAIN_S && this.backlog === 0 && routing.keepers.allPresent;
    const overdue = unclaimedS >= UNCLAIMED_S && (this.backlog === 0 || !this.hosting.successor);
    if (!routing.ready || !(drained || overdue)) return false;
    this.#mailbox.end('no member has had the bridge in its settings for a day');
    this.spans.set(this.#address, undefined);
    this.#takeSeats(undefined);
    return true;
  }

  #takeSeats(attendance: Attendance | undefined): void {
    if (attendance === this.#attendance) return;
    this.#attendance = attendance;
    // While a member with a seat is away, origins keep all that they send to its cluster.
    const holdS = attendance === 'draining' ? MIN_HOLD_S : this.#mailbox.session.holdS;
    const seat = attendance && { attendance, interest: interestOf(1, holdS), criteria: undefined };
    for (const share of this.#shares) this.data.routing.groups.setSeat(share, seat);
  }

  #openMailbox(): Mailbox {
    const { context, data, name, plan } = this;
    const mailbox = Mailbox.ofBridge(context, data, name, {
      arrived: () => this.runner?.outflow.pumpSoon(),
      lost: () => {
        this.stop();
        this.#mailbox = this.#openMailbox();
      },
    });
    const { session } = mailbox;
    session.leftAtS = plan ? null : (session.leftAtS ?? context.uptime.nowS);
    session.save();
    return mailbox;
  }

  #giveUp(topic: string, cause: string): void {
    const { counters, warnings } = this.context;
    counters.unbridged++;
    warnings.warn(
      `bridge ${this.name} ${cause}`,
      `bridge ${this.name} gives up a message to ${quote(topic)}: ${cause}`,
    );
  }
}
