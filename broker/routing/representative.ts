import { decodeControl, isControl } from '../../wire/frames.ts';
import type { Location, Network } from '../../wire/network.ts';
import type { Context } from '../context.ts';
import type { ManagerAddress } from './cluster/manager-address.ts';
import { peerMessage } from './frames.ts';
import type { Gossip } from './gossip/gossip.ts';
import type { Carrier } from './streams/carrier.ts';
import { Gateway } from './streams/gateway.ts';
import { decodeParcel } from './streams/parcel.ts';
import type { Bookkeeper, Standing } from './tables/bookkeeper.ts';
import type { Placement } from './tables/cluster-record.ts';
import { ManagerLink } from './tree/manager-link.ts';
import { Neighbours } from './tree/neighbours.ts';
import { Peers } from './tree/peers.ts';
import { Tree } from './tree/tree.ts';

/** All that a broker does only while it represents its cluster: links, the tree, the manager. One lasts one tenure. */
export class Representative implements Standing {
  readonly peers: Peers;
  readonly #neighbours: Neighbours;
  readonly #manager: ManagerLink;
  readonly #tree: Tree;
  readonly #gateway: Gateway;
  readonly #address: string;
  #calls = 0;
  #stopped = false;

  constructor(
    private readonly context: Context,
    network: Network,
    managerAddress: ManagerAddress,
    private readonly books: Bookkeeper,
    private readonly carrier: Carrier,
    private readonly gossip: Gossip,
    readonly tenure: string,
  ) {
    const { directory } = books;
    const { cluster, identity, name } = context.self;
    const inherited = directory.current(cluster)?.header;
    this.#address = (network.location as Location).address;

    this.peers = new Peers(context, network, directory, {
      greeting: () => ({ cluster, tenure, identity, name, address: this.#address, calls: ++this.#calls }),
      isNeighbour: (other) => this.#neighbours.has(other),
      up: (other) => {
        this.#neighbours.linkUp(other);
        this.#tree.linkUp(other);
      },
      down: (other) => this.#neighbours.linkDown(other),
      frame: (other, frame) => this.#receive(other, frame),
      taken: (rival) => {
        this.#tree.withdraw(rival);
        books.partnersChanged();
      },
    });
    this.#neighbours = new Neighbours(context, this.peers, books.partners, {
      bonded: (other, partner) => {
        const { link } = this.peers.get(other);
        if (link) gossip.bonded(link);
        books.replication.compare(partner, false);
      },
      lost: (other, relation) => {
        this.#manager.lost(other);
        this.#report();
        if (relation === 'parent') this.#tree.orphaned();
        books.partnersChanged();
      },
    });
    this.#manager = new ManagerLink(context, network, managerAddress, () => {
      if (this.#stopped) return;
      this.#tree.managerSpoke();
      this.#report();
      books.reviewSoon();
    });
    this.#tree = new Tree(context, directory, this.peers, this.#neighbours, this.#manager, inherited?.rank ?? null);
    this.#gateway = new Gateway(context, directory, this.peers);

    if (inherited) this.#neighbours.inherit(inherited);
    carrier.gateway = this.#gateway;
    books.takeOffice(tenure, this);
    this.#neighbours.tick();
    this.#report();
  }

  get placement(): Placement {
    return { rank: this.#tree.rank, ...this.#neighbours.listed };
  }

  get settled(): boolean {
    return this.#tree.settled;
  }

  get problems(): (string | undefined)[] {
    return [this.#tree.problem, this.#manager.problem];
  }

  tick(): void {
    this.peers.tick();
    this.#neighbours.tick();
    this.#tree.tick();
    this.#gateway.tick();
    this.#report();
  }

  /** Without a successor, the neighbours are told not to wait for one. */
  stop(succeeded: boolean): void {
    this.#stopped = true;
    this.carrier.gateway = undefined;
    if (succeeded) this.#neighbours.abandon();
    else this.#neighbours.detachAll();
    this.books.leaveOffice();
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
      address: this.#address,
      parent: this.#neighbours.parent ?? null,
      rank: this.#tree.rank,
    });
  }

  #receive(cluster: string, frame: Buffer): void {
    if (this.#stopped) return;
    if (!isControl(frame)) {
      this.carrier.fromCluster(decodeParcel(frame));
      return;
    }
    const message = decodeControl(peerMessage, frame);
    switch (message.type) {
      case 'announce':
      case 'acknowledge':
      case 'ask':
      case 'lapse':
      case 'forget':
      case 'pull':
      case 'pulled':
        this.carrier.noticeFromCluster(message);
        break;
      case 'have':
      case 'pulse':
      case 'page': {
        const { link } = this.peers.get(cluster);
        if (link && this.#neighbours.has(cluster)) this.gossip.fromNeighbour(link, message);
        break;
      }
      case 'insert':
      case 'refer':
      case 'bond':
      case 'detach':
        this.#tree.receive(cluster, message);
        this.#report();
        this.books.partnersChanged();
        break;
      default: {
        const partner = this.books.partners.neighbours.get(cluster);
        if (!partner) this.#neighbours.detach(cluster);
        else if (this.#neighbours.isBonded(cluster)) this.books.receive(partner, message);
      }
    }
  }
}
