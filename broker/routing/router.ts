import { isOrdered, ORDERED_ROOT } from '../../topics/ordered.ts';
import { MalformedError } from '../../wire/bytes.ts';
import { CONTROL, decodeControl, encodeControl, isControl } from '../../wire/frames.ts';
import type { Network, Stream } from '../../wire/network.ts';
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
import { clusterMessage } from './cluster/messages.ts';
import { isForAnother, type MemberMessage, memberMessage } from './frames.ts';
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
import type { Notice, Position } from './streams/notices.ts';
import { decodeParcel } from './streams/parcel.ts';
import { Streams } from './streams/streams.ts';
import { nameOf } from './tables/absentees.ts';
import { Bookkeeper } from './tables/bookkeeper.ts';
import { filterOfMark } from './tables/marks.ts';
import { awaitHello, turnAway } from './tree/calls.ts';
import { ManagerProxy } from './tree/manager-proxy.ts';

/** The module that faces other brokers. It wires its parts together, and hands each what arrives for it. */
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
  representative: Representative | undefined;
  readonly #local: LocalTopics;
  readonly #gossip: Gossip;
  readonly #canvass: Canvass;
  readonly #keeper: Keeper;
  readonly #managerProxy: ManagerProxy;
  readonly #secondPicks: SecondPicks;
  readonly #recalls: Recalls;
  // Both are there before anything arrives.
  #delivery!: Delivery;
  #door!: Door;
  readonly #awaitingReady: (() => void)[] = [];
  /** True while no other broker can be holding a message for this one. */
  #unheardOf = false;

  constructor(
    private readonly context: Context,
    private readonly network: Network,
    readonly manager: ManagerAddress,
    witness: Witness,
  ) {
    this.membership = new Membership(context, network, manager, () => this.#rosterChanged());
    this.channel = new Channel(context, network, this.membership.reach, {
      frame: (sender, frame) => this.#fromMember(sender, frame),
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
    const deliver: Delivery['deliver'] = (messages, skewMs, mayWait) =>
      this.#delivery.deliver(messages, skewMs, mayWait);
    const positions = (cluster: string): Position[] => this.streams.positions(cluster);
    this.streams = new Streams(context, membership, channel, books, {
      deliver,
      holdRanOut: (holdS, filters) => {
        this.#delivery.holdRanOut(holdS, filters);
        this.ordered.holdRanOut(holdS);
      },
      progressed: () => this.keepers.progressed(),
      notice: (notice) => this.#notice(notice),
      letter: (parcel) => this.ordered.mailroom.open(parcel),
      probe: (parcel, passage) => this.inquiries.tracer.passed(parcel, passage),
    });
    this.tracks = this.streams;
    this.#managerProxy = new ManagerProxy(context, network, manager);
    this.#gossip = new Gossip(context, membership, channel);
    this.#canvass = new Canvass(context, membership, this.#gossip, {
      send: (message) => this.#tell(message),
      claimed: (claim) => this.#door.claimed(claim),
      positions,
    });
    this.site = siteOf(context, books.directory);
    this.members = new Fellows(context, network, membership, books, this.#gossip, this.#canvass, () => this.#door);
    this.#local = new LocalTopics(context, books);
    this.#keeper = new Keeper(context, this.#canvass, this.#local, positions);
    this.keepers = new Pulls(context, membership, books, this.streams, this.#keeper, this.#local);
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
    this.#unheardOf = this.books.own.holdS === 0;
    this.books.tables.restore();
    this.network.listen({
      datagram: (sender, payload, source) => this.#datagram(sender, payload, source),
      accepted: (stream) => this.#accepted(stream),
      moved: () => this.membership.seek(),
    });
    this.membership.seek();
    this.books.whenKnown(() => {
      this.ready = true;
      for (const action of this.#awaitingReady.splice(0)) action();
    });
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
    this.#gossip.tick();
    this.#canvass.tick();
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
      this.#unheardOf = false;
      const { context, network, manager, books, streams, inquiries } = this;
      this.representative = new Representative(
        context,
        network,
        manager,
        books,
        streams.carrier,
        this.#gossip,
        inquiries,
        tenure,
      );
    }
    this.representative?.arrivals.follow(members);
    this.books.rosterChanged();
    this.#gossip.rosterChanged();
    this.#canvass.rosterChanged();
    this.members.rosterChanged();
    this.ordered.rosterChanged();
  }

  #leaveOffice(succeeded: boolean): void {
    this.representative?.stop(succeeded);
    this.representative = undefined;
  }

  #datagram(sender: string, payload: Buffer, source: string): void {
    try {
      if (isControl(payload)) this.membership.receive(sender, decodeControl(clusterMessage, payload), source);
      else this.channel.receive(sender, payload, source);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.context.counters.rejectedDatagrams++;
      this.context.warnings.warn(`datagram ${source}`, `ignoring a datagram from ${source}: ${error.message}`);
    }
  }

  #accepted(stream: Stream): void {
    awaitHello(this.context.clock, stream, (link, hello) => {
      if (hello.type === 'pipes') return this.members.pipes.called(link, hello);
      if (hello.type === 'report') return this.#managerProxy.called(link, hello);
      const { cluster } = this.context.self;
      const forUs = hello.to === cluster && (hello.type === 'knock' || hello.from.cluster !== cluster);
      if (!forUs || !this.representative) {
        const known = forUs && this.membership.role === 'member';
        turnAway(link, { type: 'elsewhere', addresses: known ? this.books.directory.addressesOf(cluster) : [] });
      } else if (hello.type === 'knock') turnAway(link, { type: 'present' });
      else this.representative.peers.called(link, hello);
    });
  }

  #fromMember(sender: string, frame: Buffer): void {
    const { carrier, inbox } = this.streams;
    if (!isControl(frame)) {
      carrier.fromMember(decodeParcel(frame));
      return;
    }
    if (isForAnother(frame, this.context.self.incarnation)) return;
    const message = decodeControl(memberMessage, frame);
    const mine = 'to' in message && message.to === this.context.self.incarnation;
    switch (message.type) {
      case 'tables':
        if (mine || message.to === undefined) this.books.fromMember(sender, message.message, !mine);
        break;
      case 'cursors':
        if (mine && !this.services.used && (this.#unheardOf || this.books.own.holdS === 0))
          inbox.adopt(message.cursors);
        if (mine) this.#unheardOf = false;
        break;
      case 'have':
      case 'pulse':
      case 'page':
        this.representative?.arrivals.heard(sender, message);
        this.#gossip.fromMember(sender, message);
        break;
      case 'canvass':
      case 'present':
        this.#canvass.receive(sender, message);
        break;
      case 'survey':
      case 'surveyed':
        this.inquiries.survey.fromMember(message);
        break;
      default:
        carrier.noticeFromMember(message);
    }
  }

  #notice(notice: Notice): void {
    if (notice.type === 'pull') this.#keeper.answer(notice, (pulled) => this.streams.carrier.notify(pulled));
    if (notice.type === 'pulled') this.keepers.answered(notice);
    if (notice.type === 'echo') this.services.roundTrips.answer(notice);
    if (notice.type === 'probed') this.inquiries.tracer.reported(notice);
    if (notice.type === 'echoed') this.services.roundTrips.answered(notice);
  }

  #tell(message: MemberMessage): void {
    if (this.channel.heard) this.channel.send(encodeControl(message), CONTROL);
  }
}
