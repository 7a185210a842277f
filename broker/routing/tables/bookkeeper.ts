import { oncePerTurn } from '../../../wire/clock.ts';
import type { Context } from '../../context.ts';
import type { Interest } from '../../interest.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Member } from '../cluster/messages.ts';
import { Directory } from '../tree/directory.ts';
import { Absentees } from './absentees.ts';
import { BrokerRecord } from './broker-record.ts';
import { type Admission, ClusterRecord } from './cluster-record.ts';
import { Confirmations } from './confirmations.ts';
import type { TableMessage } from './messages.ts';
import { Office, type Standing } from './office.ts';
import { Outbox } from './outbox.ts';
import { Partner, Partners } from './partners.ts';
import { Parts } from './parts.ts';
import type { Replica } from './record.ts';
import { Replication } from './replication.ts';
import { Settlement } from './settlement.ts';
import { Tables } from './tables.ts';

const DIGEST_MS = 5000;
const HOUSEKEEPING_MS = 1000;

interface BookkeeperListener {
  /** Over the LAN channel, to one member or else to all. */
  send(message: TableMessage, to?: string): void;
  /** Of the control messages that wait for the LAN channel. */
  backlogBytes(): number;
  /** A member is about to be sent the tables for the first time. */
  introducing(member: string): void;
  directoryChanged(): void;
  lapsed(replica: Replica): void;
  marked(replica: Replica, mark: string): void;
  whenHeeded(action: () => void): void;
}

/** Keeps the tables: it wires their parts together, follows who its partners are, and hands on what they say. */
export class Bookkeeper {
  readonly tables: Tables;
  readonly directory: Directory;
  readonly partners = new Partners();
  readonly own: BrokerRecord;
  readonly replication: Replication;
  readonly absentees: Absentees;
  /** Asks for a review of the records and confirmations at the end of the turn. */
  readonly reviewSoon: () => void;
  readonly #confirmations: Confirmations;
  readonly #settlement: Settlement;
  readonly #outbox: Outbox;
  #office: Office | undefined;
  #following: Admission | undefined;
  #lastSynced: Admission | undefined;
  #stopped = false;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly listener: BookkeeperListener,
  ) {
    this.reviewSoon = oncePerTurn(context.clock, () => this.#review());
    this.tables = new Tables(context, {
      clusterFilter: (filter) => this.#office?.record.touch(filter),
      header: (replica, before) => this.directory.headerChanged(replica, before),
      lapsed: (replica) => listener.lapsed(replica),
      marked: (replica, mark) => listener.marked(replica, mark),
      whenHeeded: (action) => listener.whenHeeded(action),
      progressed: this.reviewSoon,
      removed: (key) => this.#confirmations.forget(key),
      stored: ({ key }) => {
        this.#confirmations.touch(key);
        this.reviewSoon();
      },
    });
    const { replicas, chores } = this.tables;
    this.directory = new Directory(context, replicas, membership, () => {
      // A member confirms to its representative, wherever the author is.
      if (this.#office) this.partnersChanged();
      listener.directoryChanged();
    });
    this.own = new BrokerRecord(context, replicas);
    this.#outbox = new Outbox(context, {
      backlogBytes: () => (this.#stopped ? undefined : listener.backlogBytes()),
      send: (message, to) => listener.send(message, to),
    });
    const parts = new Parts(context.wheel);
    this.replication = new Replication(replicas, this.partners, parts, (message) => this.#outbox.send(message));
    this.absentees = new Absentees(context, replicas, this.replication, this.directory);
    this.#confirmations = new Confirmations(replicas, this.partners, this.directory);
    this.#settlement = new Settlement(context, membership, this.partners, this.own, this.#confirmations, chores);
  }

  /** Whether this broker represents its cluster, and another cluster has taken its record. */
  get inTouch(): boolean {
    return [...this.partners.neighbours.values()].some(({ introduced }) => introduced);
  }

  setInterest(filter: string, interest: Interest | undefined): void {
    this.own.set(filter, interest);
    this.reviewSoon();
  }

  whenKnown(action: (confirmed: boolean) => void): void {
    this.#settlement.waitFor(action);
    this.reviewSoon();
  }

  takeOffice(tenure: string, standing: Standing): void {
    const record = new ClusterRecord(this.context, this.tables.replicas, tenure, this.#lastSynced, () =>
      this.#rollCall(),
    );
    this.#office = new Office(this.context, record, standing, this.partners, this.#confirmations, {
      spread: (change) => this.replication.spread(change),
      reviewSoon: this.reviewSoon,
    });
  }

  leaveOffice(): void {
    this.#office?.leave();
    this.#office = undefined;
    this.partners.members.clear();
  }

  rosterChanged(): void {
    const { role, roster, members, me } = this.membership;
    const { partners } = this;
    const following = role === 'member' && roster && me ? { tenure: roster.tenure, id: me.id } : undefined;
    if (following?.tenure !== this.#following?.tenure || following?.id !== this.#following?.id) {
      this.#following = following;
      partners.representative = following && this.#partner(members[0] as Member);
      if (partners.representative) this.replication.compare(partners.representative, true);
    }
    const led = this.#office ? members.slice(1) : [];
    for (const known of partners.members.keys()) {
      if (led.some(({ incarnation }) => incarnation === known)) continue;
      partners.members.delete(known);
      this.#confirmations.memberDropped();
    }
    for (const member of led) {
      if (!partners.members.has(member.incarnation)) partners.members.set(member.incarnation, this.#partner(member));
    }
    this.#settlement.askAgain();
    this.directory.refresh();
    this.partnersChanged();
  }

  partnersChanged(): void {
    this.#confirmations.touchAll();
    this.reviewSoon();
  }

  tick(): void {
    const { wheel } = this.context;
    if (wheel.strikes(DIGEST_MS)) this.replication.sendDigests();
    if (!wheel.strikes(HOUSEKEEPING_MS)) return;
    if (this.tables.replicas.expire()) this.directory.refresh();
    this.reviewSoon();
  }

  /** What is sent to all is `overheard`. */
  fromMember(sender: string, message: TableMessage, overheard: boolean): void {
    const { representative, members } = this.partners;
    const mine = sender === this.membership.members[0]?.incarnation || (overheard && 'filters' in message);
    const partner = members.get(sender) ?? (mine ? representative : undefined);
    if (!partner) return;
    if (message.type === 'inventory' && message.reply && members.has(sender)) this.listener.introducing(sender);
    if (message.type === 'settle') this.#settlement.asked(sender, partner, message);
    this.receive(partner, message, overheard);
  }

  /** Frames from this member were lost. */
  missed(sender: string): void {
    const partner = this.partners.members.get(sender) ?? this.partners.representative;
    if (partner) this.replication.compare(partner, true);
  }

  receive(partner: Partner, message: TableMessage, overheard = false): void {
    partner.sending = message.type === 'part';
    switch (message.type) {
      case 'change':
        this.replication.change(partner, message, overheard);
        break;
      case 'part':
        this.replication.part(message);
        return;
      case 'inventory':
        // The partner may have missed anything, confirmations and requests too.
        partner.told.clear();
        if (partner === this.partners.representative) this.#settlement.askAgain();
        this.#confirmations.touchAll();
        this.replication.inventory(partner, message);
        break;
      case 'synced':
        partner.syncedRound = message.round;
        partner.asked = false;
        if (partner === this.partners.representative) this.#lastSynced = this.#following;
        break;
      case 'digest':
        this.replication.digest(partner, message.digest);
        break;
      case 'confirm':
        this.#confirmations.confirmed(partner, message.versions);
        break;
      case 'settled':
        if (partner === this.partners.representative) this.#settlement.answered(message.ticket);
    }
    this.reviewSoon();
  }

  /** Whatever changes from now on is this broker going away, and no news for the others. */
  stop(): void {
    this.#stopped = true;
  }

  #partner({ incarnation }: Member): Partner {
    return new Partner('cluster', (message) => this.#outbox.send(message, incarnation));
  }

  #review(): void {
    if (this.#stopped) return;
    const ownChange = this.own.commit();
    if (ownChange) this.replication.spread(ownChange);
    this.#settlement.ask(this.#office !== undefined);
    this.#office?.review(this.membership.members, this.tables.chores.idle);
    this.#confirmations.flush();
  }

  /** Asks every member for its record, and gives a test of whether a broker has answered since. */
  #rollCall(): (identity: string) => boolean {
    const { round } = this.replication;
    for (const member of this.partners.members.values()) this.replication.compare(member, false);
    return (identity) => {
      const member = this.membership.members.find((listed) => listed.identity === identity);
      return (
        member === this.membership.me ||
        (this.partners.members.get(member?.incarnation ?? '')?.syncedRound ?? 0) > round
      );
    };
  }
}
