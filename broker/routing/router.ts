import { isOrdered, ORDERED_ROOT } from '../../topics/ordered.ts';
import { CONTROL, encodeControl } from '../../wire/link/frames.ts';
import type { Network } from '../../wire/net/network.ts';
import type { Audience, Delivery, Door, Obstacle, Outcome, Routing, Site, TrackRouting } from '../boundary.ts';
import type { Context } from '../context.ts';
import type { Interest } from '../interest.ts';
import { type Message, NO_PICKS } from '../message.ts';
import { audienceOf } from './audience.ts';
import { Canvass } from './cluster/canvass.ts';
import { Channel } from './cluster/channel.ts';
import { Fellows } from './cluster/fellows.ts';
import type { ManagerAddress } from './cluster/manager-address.ts';
import { Membership } from './cluster/membership.ts';
import { Dispatcher } from './dispatcher.ts';
import type { MemberMessage } from './frames.ts';
import { Gossip } from './gossip/gossip.ts';
import { Seats } from './groups/seats.ts';
import { SecondPicks } from './groups/second-picks.ts';
import { type Inquiries, inquiriesOf, type Witness } from './inquiries.ts';
import { LocalTopics } from './local-topics.ts';
import { Ordering } from './ordering/ordering.ts';
import { Representative } from './representative.ts';
import { Keeper } from './retained/keeper.ts';
import { Pulls } from './retained/pulls.ts';
import { Recalls } from './services/recalls.ts';
import { ServiceDirectory } from './services/service-directory.ts';
import { siteOf } from './site.ts';
import type { Position } from './streams/notices.ts';
import { Streams } from './streams/streams.ts';
import { nameOf } from './tables/absentees.ts';
import { Bookkeeper } from './tables/bookkeeper.ts';
import { filterOfMark } from './tables/marks.ts';

/** The module that faces other brokers. It wires its parts together. */
export class Router implements Routing {
  ready = false;
  readonly membership: Membership;
  readonly channel: Channel;
  readonly books: Bookkeeper;
  readonly streams: Streams;
  readonly tracks: TrackRouting;
  readonly audience: Audience;
  readonly groups: Seats;
  readonly services: ServiceDirectory;
  readonly ordered: Ordering;
  readonly keepers: Pulls;
  readonly members: Fellows;
  readonly site: Site;
  readonly inquiries: Inquiries;
  readonly gossip: Gossip;
  readonly canvass: Canvass;
  readonly keeper: Keeper;
  representative: Representative | undefined;
  readonly #local: LocalTopics;
  readonly #dispatcher: Dispatcher;
  readonly #secondPicks: SecondPicks;
  readonly #recalls: Recalls;
  // Both are there before anything arrives.
  #delivery!: Delivery;
  #door!: Door;
  readonly #awaitingReady: (() => void)[] = [];

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    readonly manager: ManagerAddress,
    witness: Witness,
  ) {
    this.#dispatcher = new Dispatcher(context, network, this);
    this.membership = new Membership(context, network, manager, () => this.#rosterChanged());
    this.channel = new Channel(context, network, this.membership.reach, {
      frame: (sender, frame) => this.#dispatcher.fromMember(sender, frame),
      gap: (sender) => this.books.missed(sender),
    });
    this.books = new Bookkeeper(context, this.membership, {
      send: (message, to) => this.#tell({ type: 'tables', to, message }),
      backlogBytes: () => this.channel.controlBytes,
      introducing: (to) => this.#tell({ type: 'cursors', to, cursors: this.streams.inbox.cursors }),
      lapsed: (replica) => this.streams.lapsed(replica),
      whenHeeded: (action) => this.#door.whenHeeded(action),
      marked: (replica, mark) => {
        this.groups.marked(replica, mark);
        this.services.marked(replica, mark);
        this.ordered.parts.participants.marked(replica, mark);
        this.keepers.marked(mark);
      },
      directoryChanged: () => this.representative?.peers.followDirectory(),
    });
    const { membership, channel, books } = this;
    const deliver: Delivery['deliver'] = (messages, skewMs, mayWait, publishedAtMs) =>
      this.#delivery.deliver(messages, skewMs, mayWait, publishedAtMs);
    const positions = (cluster: string): Position[] => this.streams.positions(cluster);
    this.streams = new Streams(context, membership, channel, books, {
      deliver,
      holdRanOut: (holdS, filters) => {
        this.#delivery.holdRanOut(holdS, filters);
        this.ordered.holdRanOut(holdS);
      },
      progressed: () => this.keepers.progressed(),
      notice: (notice) => this.#dispatcher.notice(notice),
      letter: (parcel) => this.ordered.mailroom.open(parcel),
      probe: (parcel, passage) => this.inquiries.tracer.passed(parcel, passage),
    });
    this.tracks = this.streams;
    this.gossip = new Gossip(context, membership, channel);
    this.canvass = new Canvass(context, membership, this.gossip, {
      send: (message) => this.#tell(message),
      claimed: (claim) => this.#door.claimed(claim),
      positions,
    });
    this.site = siteOf(context, books.directory);
    this.members = new Fellows(context, network, membership, books, this.gossip, this.canvass, () => this.#door);
    this.#local = new LocalTopics(context, books);
    this.keeper = new Keeper(context, this.canvass, this.#local, positions);
    this.keepers = new Pulls(context, membership, books, this.streams, this.keeper, this.#local);
    this.groups = new Seats(context, books.directory, this.#local, (mark, interest) =>
      this.setInterest(mark, interest),
    );
    this.inquiries = inquiriesOf(context, this, this.#local, witness);
    this.audience = audienceOf(books, this.streams, this.groups);
    this.ordered = new Ordering(context, membership, books, this.streams.carrier, {
      delivery: () => this.#delivery.ordered,
      mayFound: () => this.representative?.newcomer === false,
      hasGroups: () => this.groups.wants(`${ORDERED_ROOT}/#`, () => true),
    });
    this.#secondPicks = new SecondPicks(context, this.site, this.groups, this.#local, this.streams, deliver);
    this.services = new ServiceDirectory(context, books, (notice) => this.streams.carrier.notify(notice));
    this.#recalls = new Recalls(context, this.site, this.streams.origin.picks, (message, pick) =>
      this.#delivery.withdrawn(message, pick),
    );
  }

  /** The data module has set the interest of the sessions that it restored. */
  start(delivery: Delivery, door: Door): void {
    this.#delivery = delivery;
    this.#door = door;
    this.ordered.start();
    this.#dispatcher.unheardOf = this.books.own.holdS === 0;
    this.books.tables.restore();
    this.network.listen(this.#dispatcher);
    this.membership.seek();
    this.books.whenKnown(() => {
      this.ready = true;
      for (const action of this.#awaitingReady.splice(0)) action();
    });
  }

  get twin(): boolean {
    return this.membership.twin;
  }

  whenReady(action: () => void): void {
    if (this.ready) action();
    else this.#awaitingReady.push(action);
  }

  setInterest(filter: string, interest: Interest | undefined): void {
    this.books.setInterest(filter, interest);
    if (isOrdered(filterOfMark(filter))) this.ordered.setInterest(filter, interest);
  }

  whenKnown(action: (confirmed: boolean) => void): void {
    this.ordered.whenKnown(action);
  }

  get revision(): number {
    return this.books.tables.index.revision + this.books.directory.revision + this.groups.revision;
  }

  wants(filter: string, test: (filter: string) => boolean): boolean {
    const reached = (theirs: string): boolean => this.#local.reaches(filter, theirs) && test(theirs);
    return this.books.tables.wants(filter, reached) || this.groups.wants(filter, test);
  }

  isLocal(topic: string): boolean {
    return this.#local.has(topic);
  }

  obstacle(message: Message): Obstacle | undefined {
    return this.streams.obstacle(message);
  }

  publish(message: Message, admitted = false): Outcome {
    const picked = message.picks !== NO_PICKS;
    if (!message.groupsOnly) message.local = (message.retain || picked) && this.isLocal(message.topic);
    if (picked && message.qos > 0) this.#secondPicks.keepOrder(message);
    return this.streams.publish(message, admitted);
  }

  acknowledgeSoon(): void {
    this.streams.inbox.acknowledgeSoon();
  }

  /** Gives up an absent broker or cluster in the whole network, and says which. */
  forget(name: string): string {
    const { cluster: from, identity: origin } = this.context.self;
    const absentee = this.books.absentees.find(name);
    const { cluster: to, broker } = absentee;
    if (broker === undefined || to === from) this.books.absentees.forget(absentee);
    else this.streams.carrier.notify({ type: 'forget', from, to, origin, broker });
    return nameOf(absentee);
  }

  tick(): void {
    this.membership.tick();
    if (this.ready && this.books.partners.representative?.synced) this.membership.offerToRepresent();
    this.representative?.tick();
    this.books.tick();
    this.streams.tick();
    this.gossip.tick();
    this.canvass.tick();
    this.keepers.tick();
    this.#secondPicks.tick();
    this.services.tick();
    this.inquiries.survey.tick();
    if (!this.ready) return;
    this.#recalls.tick();
    this.ordered.tick();
  }

  stop(): void {
    this.books.stop();
    this.#leaveOffice(this.membership.members.length > 1);
    this.membership.leave();
  }

  #rosterChanged(): void {
    const { role, roster, members } = this.membership;
    const tenure = role === 'representative' ? roster?.tenure : undefined;
    this.channel.connect(members);
    if (tenure !== this.representative?.tenure) this.#leaveOffice(true);
    if (tenure !== undefined && !this.representative) {
      this.#dispatcher.unheardOf = false;
      this.representative = new Representative(this.context, this.network, this, tenure);
    }
    this.representative?.arrivals.follow(members);
    this.books.rosterChanged();
    this.gossip.rosterChanged();
    this.canvass.rosterChanged();
    this.members.rosterChanged();
    this.ordered.rosterChanged();
  }

  #leaveOffice(succeeded: boolean): void {
    this.representative?.stop(succeeded);
    this.representative = undefined;
  }

  #tell(message: MemberMessage): void {
    if (this.channel.heard) this.channel.send(encodeControl(message), CONTROL);
  }
}
