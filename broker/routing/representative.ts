import { decodeControl, isControl } from '../../wire/link/frames.ts';
import type { Lead } from '../../wire/manager-protocol.ts';
import type { Location, Network } from '../../wire/net/network.ts';
import type { Context } from '../context.ts';
import { peerMessage } from './frames.ts';
import type { GossipMessage } from './gossip/messages.ts';
import { Navigator } from './paths/navigator.ts';
import { Scout } from './paths/scout.ts';
import { Arrivals } from './retained/arrivals.ts';
import type { Router } from './router.ts';
import { Gateway } from './streams/gateway.ts';
import { decodeParcel } from './streams/parcel.ts';
import type { Placement } from './tables/cluster-record.ts';
import type { TableMessage } from './tables/messages.ts';
import type { Standing } from './tables/office.ts';
import { ManagerLink } from './tree/manager-link.ts';
import type { Rival, TreeMessage } from './tree/messages.ts';
import { Neighbours } from './tree/neighbours.ts';
import { Peers } from './tree/peers.ts';
import { Tree } from './tree/tree.ts';

/** All that a broker does only while it represents its cluster: links, the tree, the manager. One lasts one tenure. */
export class Representative implements Standing {
  readonly peers: Peers;
  readonly navigator: Navigator;
  readonly arrivals: Arrivals;
  readonly #scout: Scout;
  readonly #neighbours: Neighbours;
  readonly #manager: ManagerLink;
  readonly #tree: Tree;
  readonly #gateway: Gateway;
  readonly #addresses: string[];
  #calls = 0;
  #stopped = false;

  constructor(
    private readonly context: Context,
    network: Network,
    private readonly router: Router,
    readonly tenure: string,
  ) {
    const { books, gossip, inquiries, manager: managerAddress } = router;
    const { carrier } = router.streams;
    const { directory } = books;
    const { cluster, identity, name } = context.self;
    const inherited = directory.current(cluster)?.header;
    const { advertise } = context.situation;
    this.#addresses = advertise.length > 0 ? advertise : [(network.location as Location).address];

    this.peers = new Peers(context, network, directory, {
      greeting: () => ({ cluster, tenure, identity, name, addresses: this.#addresses, calls: ++this.#calls }),
      isNeighbour: (other) => this.#neighbours.has(other),
      up: (other) => {
        this.#linkChanged();
        this.#neighbours.linkUp(other);
        this.#tree.search.linkUp(other);
        this.#gateway.linkUp(other);
      },
      down: (other) => {
        this.#linkChanged();
        this.#neighbours.linkDown(other);
      },
      frame: (other, frame, late) => this.#receive(other, frame, late),
      taken: (rival) => {
        this.#tree.withdraw(rival);
        books.partnersChanged();
      },
    });
    this.#neighbours = new Neighbours(context, this.peers, books.partners, {
      bonded: (other, partner) => {
        const { link } = this.peers.get(other);
        if (link) gossip.bonded(link, partner.below);
        books.replication.compare(partner, false);
      },
      lost: (other, relation) => {
        this.#manager.tell({ type: 'lost', cluster: other });
        this.#report();
        if (relation === 'parent') this.#tree.orphaned();
        books.partnersChanged();
      },
    });
    this.#manager = new ManagerLink(context, network, managerAddress, {
      changed: () => {
        if (this.#stopped) return;
        this.#tree.managerSpoke();
        this.#report();
        books.reviewSoon();
      },
      introduced: (leads) => this.#stopped || this.#tree.search.introduced(leads),
      asked: (query, answer) => inquiries.witness.answer(query, answer),
    });
    this.#tree = new Tree(context, directory, this.peers, this.#neighbours, this.#manager, inherited?.rank ?? null);
    this.#scout = new Scout(context, network, directory, this.peers, books.reviewSoon);
    this.arrivals = new Arrivals(context, books.reviewSoon);
    this.navigator = new Navigator(context, directory, this.peers);
    this.#gateway = new Gateway(context, directory, this.navigator, this.peers);

    if (inherited) this.#neighbours.inherit(inherited);
    if (inherited) this.#scout.inherit(inherited.missed);
    carrier.gateway = this.#gateway;
    books.takeOffice(tenure, this);
    this.#neighbours.tick();
    this.#report();
  }

  get placement(): Placement {
    const { leaf, routes } = this.router.books.directory.policy;
    const { era } = this.arrivals;
    return { era, rank: this.#tree.rank, ...this.#neighbours.listed, leaf, routes, ...this.#scout.findings };
  }

  get settled(): boolean {
    return this.#tree.settled;
  }

  /** There is a manager, and so a network, of which this cluster has yet to see anything. */
  get newcomer(): boolean {
    const { cluster } = this.context.self;
    if (this.router.manager.current === undefined || this.router.books.directory.known.length > 1) return false;
    return this.#tree.rank === null || (this.#manager.root?.cluster ?? cluster) !== cluster;
  }

  get problems(): (string | undefined)[] {
    return [this.#tree.problem, this.#manager.problem, ...this.navigator.problems];
  }

  /** How it stands with the manager, and what is wrong with that. */
  get registration(): { root?: Lead; rival?: Rival; managerProblem?: string; treeProblem?: string } {
    const { root, problem: managerProblem } = this.#manager;
    return { root, rival: this.#tree.rival, managerProblem, treeProblem: this.#tree.problem };
  }

  tick(): void {
    this.peers.tick();
    this.#neighbours.tick();
    this.#tree.tick();
    this.#scout.tick();
    this.navigator.tick();
    this.#gateway.tick();
    this.#report();
  }

  /** Without a successor, the neighbours are told not to wait for one. */
  stop(succeeded: boolean): void {
    this.#stopped = true;
    this.router.streams.carrier.gateway = undefined;
    if (succeeded) this.#neighbours.abandon();
    else this.#neighbours.detachAll();
    this.router.books.leaveOffice();
    this.#scout.stop();
    this.#manager.close();
    this.peers.close();
  }

  #report(): void {
    const { cluster, identity, name } = this.context.self;
    this.#manager.report({
      type: 'report',
      cluster,
      identity,
      representative: name,
      addresses: this.#addresses,
      parent: this.#neighbours.parent ?? null,
      rank: this.#tree.rank,
      leaf: this.router.books.directory.policy.leaf,
    });
  }

  #linkChanged(): void {
    this.navigator.linkChanged();
    this.router.books.reviewSoon();
  }

  #receive(cluster: string, frame: Buffer, late: boolean): void {
    if (this.#stopped) return;
    const message = isControl(frame) ? decodeControl(peerMessage, frame) : decodeParcel(frame);
    const peer = this.peers.get(cluster);
    peer.inService ||= 'origin' in message || message.type === 'relayed';
    if ('runs' in message) {
      message.scattered ||= peer.overlapping;
      this.router.streams.carrier.fromCluster(cluster, message);
    } else if (message.type === 'relayed') this.#gateway.relayNotice(message);
    else if ('asker' in message) this.router.inquiries.survey.fromNeighbour(cluster, message);
    else if ('origin' in message) this.router.streams.carrier.noticeFromCluster(message);
    // The rest is said again on each new link, and would be out of date.
    else if (!late) this.#converse(cluster, message);
  }

  #converse(cluster: string, message: TreeMessage | TableMessage | GossipMessage): void {
    switch (message.type) {
      case 'have':
      case 'pulse':
      case 'page': {
        const { link } = this.peers.get(cluster);
        if (link && this.#neighbours.has(cluster)) this.router.gossip.fromNeighbour(link, message);
        break;
      }
      case 'insert':
      case 'refer':
      case 'move':
      case 'bond':
      case 'detach':
        this.#tree.receive(cluster, message);
        this.#report();
        this.router.books.partnersChanged();
        break;
      default: {
        const partner = this.router.books.partners.neighbours.get(cluster);
        if (!partner) this.#neighbours.detach(cluster);
        else if (this.#neighbours.isBonded(cluster)) this.router.books.receive(partner, message);
      }
    }
  }
}
