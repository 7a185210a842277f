import { z } from 'zod';
import { decodeControl, encodeControl } from '../../../wire/link/frames.ts';
import type { Context } from '../../context.ts';
import type { Watch } from '../../heartbeat/timing-wheel.ts';
import type { Carrier, Passage } from '../streams/carrier.ts';
import type { Probed } from '../streams/notices.ts';
import { delivers, newParcel, PASSING_THROUGH, type Parcel, PROBE } from '../streams/parcel.ts';
import type { Directory } from '../tree/directory.ts';
import type { Peers } from '../tree/peers.ts';
import type { Prospects } from './prospects.ts';
import { type Trace, Trail } from './trail.ts';

const probe = z.object({
  ticket: z.string(),
  topic: z.string(),
  seats: z.array(z.object({ cluster: z.string(), broker: z.string() })),
});

/**
 * Sends probes the way that a QoS 1 message goes, and reports those that pass. A probe is a parcel in no stream, so
 * it is never logged, and no session gets it.
 */
export class Tracer {
  /** By ticket. */
  readonly #underWay = new Map<string, { trail: Trail; deadline: Watch; done(trace: Trace): void }>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly prospects: Prospects,
    private readonly carrier: Carrier,
    private readonly peers: () => Peers | undefined,
  ) {}

  /** A probe that gets everywhere is sent again, since the first may have waited for links to be dialled. */
  trace(topic: string, timeoutMs: number, done: (trace: Trace) => void): void {
    this.#send(topic, timeoutMs, (first, answered) => (answered ? this.#send(topic, timeoutMs, done) : done(first)));
  }

  /** A probe has come to this broker, and has been sent on. */
  passed(parcel: Parcel, { from, onward }: Passage): void {
    const { self } = this.context;
    const [run] = parcel.runs;
    if (!run) return;
    const { ticket, topic, seats } = decodeControl(probe, run.messages);
    const own = parcel.origin === self.identity;
    const wanted = run.stops.some((stop) => stop.cluster === self.cluster && delivers(stop));
    const takers = wanted ? this.prospects.takers(topic, parcel.originCluster, seats) : undefined;
    // The members hear it from the origin, or else from their representative.
    const tellsMembers = own || from !== undefined;
    if (!tellsMembers && onward.length === 0 && !takers?.subscribers) return;
    const report: Probed = {
      type: 'probed',
      from: self.cluster,
      to: parcel.originCluster,
      origin: parcel.origin,
      ticket,
      broker: { identity: self.identity, name: self.name },
      sender: from ?? null,
      subscribers: takers?.subscribers ?? 0,
      members: takers && tellsMembers ? [...takers.members].map(([identity, name]) => ({ identity, name })) : [],
      heldMembers: takers && tellsMembers ? takers.heldMembers : [],
      onward: onward.map(([cluster, { runs }]) => ({
        cluster,
        behind: runs.flatMap(({ stops }) => stops.filter(delivers).map((stop) => stop.cluster)),
        link: this.#describeLink(cluster),
      })),
    };
    if (own) this.reported(report);
    else this.carrier.notify(report);
  }

  reported(report: Probed): void {
    const { trail } = this.#underWay.get(report.ticket) ?? {};
    trail?.add(report, this.context.clock.nowMs());
    if (trail?.complete) this.#finish(report.ticket);
  }

  #send(topic: string, timeoutMs: number, done: (trace: Trace, answered: boolean) => void): void {
    const { self, clock, wheel, newId } = this.context;
    const takers = this.prospects.takers(topic, self.cluster);
    const others = this.prospects.route(topic, self.cluster, takers.clusters);
    const trail = new Trail(topic, self, this.directory.members(self.cluster)[0], takers, clock.nowMs());
    const ticket = newId();
    const deadline = wheel.watch(timeoutMs, () => this.#finish(ticket));
    this.#underWay.set(ticket, { trail, deadline, done: (trace) => done(trace, trail.complete) });
    const stops = [self.cluster, ...others].map((cluster) => ({ ...PASSING_THROUGH, cluster, span: 0, first: 1 }));
    const run = { stops, count: 0, messages: encodeControl({ ticket, topic, seats: takers.seats }) };
    this.carrier.send({ ...newParcel(this.context, [run]), reliable: true, addressee: PROBE });
  }

  #finish(ticket: string): void {
    const probe = this.#underWay.get(ticket);
    this.#underWay.delete(ticket);
    probe?.deadline.cancel();
    probe?.done(probe.trail.trace);
  }

  #describeLink(cluster: string): string {
    const { link, failure } = (this.peers() as Peers).get(cluster);
    const addresses = this.directory.addressesOf(cluster).join(' or ');
    if (!link)
      return `there is no link to ${cluster}, and a call to ${addresses} ${failure ? `failed (${failure})` : 'got no answer'}`;
    if (link.queuedBytes > link.windowBytes)
      return `it waits behind ${link.queuedBytes} bytes on the link to ${cluster}`;
    return `it went out on the link to ${cluster}, and nothing came back: that link may have just broken, or be very slow`;
  }
}
