import { oncePerTurn } from '../../../wire/clock.ts';
import type { Context } from '../../context.ts';
import type { Interest } from '../../interest.ts';
import type { Membership } from '../cluster/membership.ts';
import type { Member } from '../cluster/messages.ts';
import { Directory } from '../tree/directory.ts';
import { Absentees } from './absentees.ts';
import { BrokerRecord } from './broker-record.ts';
import { type Admission, ClusterRecord, type Placement } from './cluster-record.ts';
import { Confirmations } from './confirmations.ts';
import type { TableMessage } from './messages.ts';
import { Outbox } from './outbox.ts';
import { Partner, Partners } from './partners.ts';
import { Parts } from './parts.ts';
import type { Replica } from './record.ts';
import { Replication } from './replication.ts';
import { Tables } from './tables.ts';
import { WaitingRoom } from './waiting-room.ts';

const DIGEST_MS = 5000;
const HOUSEKEEPING_MS = 1000;

export interface BookkeeperListener {
  /** Over the LAN channel, to one member or else to all. */
  send(message: TableMessage, to?: string): void;
  /** Of the control messages that wait for the LAN channel. */
  backlogBytes(): number;
  /** A member is about to be sent the tables for the first time. */
  introducing(member: string): void;
  directoryChanged(): void;
  lapsed(replica: Replica): void;
  marked(replica: Replica, mark: string): void;
}

/** Where the cluster is in the tree, which only its representative knows. */
export interface Standing {
  readonly placement: Placement;
  readonly settled: boolean;
}

/** Keeps the tables: it writes this broker's records, exchanges all records with its partners, and confirms them. */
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
  readonly #waiting: WaitingRoom;
  readonly #outbox: Outbox;
  #office: { record: ClusterRecord; standing: Standing } | undefined;
  #following: Admission | undefined;
  #lastSynced: Admission | undefined;
  #askAgain = false;
  #stopped = false;

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly listener: BookkeeperListener,
  ) {
    this.reviewSoon = oncePerTurn(context.clock, () => this.#review());
    this.tables = new Tables(context, {
      clusterFilter: (filter) => this.#office?.record.touch(filter),
      headers: () => this.directory.refresh(),
      lapsed: (replica) => listener.lapsed(replica),
      marked: (replica, mark) => listener.marked(replica, mark),
      progressed: this.reviewSoon,
      removed: (key) => this.#confirmations.forget(key),
      stored: ({ key }) => {
        this.#confirmations.touch(key);
        this.reviewSoon();
      },
    });
    const { replicas } = this.tables;
    this.directory = new Directory(context, replicas, membership, () => {
      this.partnersChanged();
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
    this.#waiting = new WaitingRoom(context);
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
    this.#waiting.add(action);
    this.reviewSoon();
  }

  takeOffice(tenure: string, standing: Standing): void {
    const record = new ClusterRecord(this.context, this.tables.replicas, tenure, this.#lastSynced, () =>
      this.#rollCall(),
    );
    this.#office = { record, standing };
    this.#askAgain = true;
  }

  leaveOffice(): void {
    this.#office?.record.resign();
    this.#office = undefined;
    this.#confirmations.dropRequests();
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
    this.#askAgain = true;
    this.directory.refresh();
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
    if (message.type === 'settle') {
      this.#confirmations.request(sender, message.version, () =>
        partner.send({ type: 'settled', ticket: message.ticket }),
      );
    }
    this.receive(partner, message, overheard);
  }

  /** Frames from this member were lost. */
  missed(sender: string): void {
    const partner = this.partners.members.get(sender) ?? this.partners.representative;
    if (partner) this.replication.compare(partner, true);
  }

  receive(partner: Partner, message: TableMessage, overheard = false): void {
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
        this.#askAgain ||= partner === this.partners.representative;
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
        if (partner === this.partners.representative) this.#confirm(message.ticket);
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
    const office = this.#office;
    const ownChange = this.own.commit();
    if (ownChange) this.replication.spread(ownChange);
    const { chores } = this.tables;
    const clusterChange = office?.record.commit(this.membership.members, office.standing.placement, chores.idle);
    if (clusterChange) this.replication.spread(clusterChange);
    this.#confirmations.flush();
    this.#askToSettle();
    if (office?.record.behind) this.reviewSoon();
    else if (office && chores.idle) this.#confirmations.answerRequests(office.record.tenure, office.standing.settled);
  }

  /** A starting broker has its tables only once they are in the index. */
  #confirm(ticket: number): void {
    this.tables.chores.after(() => this.#waiting.confirm(ticket));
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

  #askToSettle(): void {
    const { role } = this.membership;
    const { representative } = this.partners;
    const alone = role === 'offline' || role === 'refused';
    if (!alone && !this.#office && !representative?.introduced) return;
    const ticket = this.#waiting.issue(this.#askAgain);
    this.#askAgain = false;
    if (ticket === undefined) return;
    const confirm = (): void => this.#confirm(ticket);
    if (alone) confirm();
    else if (representative) representative.send({ type: 'settle', ticket, version: this.own.version });
    else this.#confirmations.request(this.context.self.incarnation, this.own.version, confirm);
  }
}
