import { MalformedError } from '../../wire/bytes.ts';
import { decodeControl, isControl } from '../../wire/link/frames.ts';
import type { Network, NetworkListener, Stream } from '../../wire/net/network.ts';
import type { Context } from '../context.ts';
import { clusterMessage } from './cluster/messages.ts';
import { isForAnother, memberMessage } from './frames.ts';
import type { Router } from './router.ts';
import type { Notice } from './streams/notices.ts';
import { decodeParcel } from './streams/parcel.ts';
import { awaitHello, turnAway } from './tree/calls.ts';
import { ManagerProxy } from './tree/manager-proxy.ts';

/** Hands each part of the router what arrives for it. What comes on an established link is the representative's. */
export class Dispatcher implements NetworkListener {
  /** True while no other broker can be holding a message for this one. */
  unheardOf = false;
  readonly #managerProxy: ManagerProxy;

  constructor(
    private readonly context: Context,
    network: Network,
    private readonly router: Router,
  ) {
    this.#managerProxy = new ManagerProxy(context, network, router.manager);
  }

  moved(): void {
    this.router.membership.seek();
  }

  datagram(sender: string, payload: Buffer, source: string): void {
    const { membership, channel } = this.router;
    try {
      if (isControl(payload)) membership.receive(sender, decodeControl(clusterMessage, payload), source);
      else channel.receive(sender, payload, source);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.context.counters.rejectedDatagrams++;
      this.context.warnings.warn(`datagram ${source}`, `ignoring a datagram from ${source}: ${error.message}`);
    }
  }

  accepted(stream: Stream): void {
    awaitHello(this.context.clock, stream, (link, hello) => {
      const { members, membership, books, representative } = this.router;
      if (hello.type === 'pipes') return members.pipes.called(link, hello);
      if (hello.type === 'report') return this.#managerProxy.called(link, hello);
      const { cluster } = this.context.self;
      const forUs = hello.to === cluster && (hello.type === 'knock' || hello.from.cluster !== cluster);
      if (!forUs || !representative) {
        const known = forUs && membership.role === 'member';
        turnAway(link, { type: 'elsewhere', addresses: known ? books.directory.addressesOf(cluster) : [] });
      } else if (hello.type === 'knock') turnAway(link, { type: 'present' });
      else representative.peers.called(link, hello);
    });
  }

  fromMember(sender: string, frame: Buffer): void {
    const { streams, books, services, gossip, canvass, inquiries, representative } = this.router;
    const { incarnation } = this.context.self;
    if (!isControl(frame)) {
      streams.carrier.fromMember(decodeParcel(frame));
      return;
    }
    if (isForAnother(frame, incarnation)) return;
    const message = decodeControl(memberMessage, frame);
    const mine = 'to' in message && message.to === incarnation;
    switch (message.type) {
      case 'tables':
        if (mine || message.to === undefined) books.fromMember(sender, message.message, !mine);
        break;
      case 'cursors':
        if (mine && !services.used && (this.unheardOf || books.own.holdS === 0)) streams.inbox.adopt(message.cursors);
        if (mine) this.unheardOf = false;
        break;
      case 'have':
      case 'pulse':
      case 'page':
        representative?.arrivals.heard(sender, message);
        gossip.fromMember(sender, message);
        break;
      case 'canvass':
      case 'present':
        canvass.receive(sender, message);
        break;
      case 'survey':
      case 'surveyed':
        inquiries.survey.fromMember(message);
        break;
      default:
        streams.carrier.noticeFromMember(message);
    }
  }

  /** One that is for this cluster. */
  notice(notice: Notice): void {
    const { keeper, keepers, streams, services, inquiries } = this.router;
    if (notice.type === 'pull') keeper.answer(notice, (pulled) => streams.carrier.notify(pulled));
    if (notice.type === 'pulled') keepers.answered(notice);
    if (notice.type === 'echo') services.roundTrips.answer(notice);
    if (notice.type === 'echoed') services.roundTrips.answered(notice);
    if (notice.type === 'probed') inquiries.tracer.reported(notice);
  }
}
