import { crc32 } from 'node:zlib';
import type { Inventory, TableMessage } from './messages.ts';
import type { Partner, Partners } from './partners.ts';
import type { Parts } from './parts.ts';
import { type Change, gradeOf, type Part, type Replica } from './record.ts';
import type { Replicas } from './replicas.ts';

/** Spreads changes of records, and compares whole tables when a partner is new or a digest differs. */
export class Replication {
  /** Numbers the comparisons that this broker has asked for. */
  round = 0;

  constructor(
    private readonly replicas: Replicas,
    private readonly partners: Partners,
    private readonly parts: Parts,
    private readonly multicast: (message: TableMessage) => void,
  ) {}

  /** Sends a change to all who have not had it from its source. */
  spread(change: Change, source?: Partner): void {
    const { representative, members, neighbours } = this.partners;
    if (representative ? representative.introduced && !source : members.size > 0) this.multicast(change);
    if (!this.replicas.get(change.key)?.isCluster()) return;
    for (const neighbour of neighbours.values())
      if (neighbour.introduced && neighbour !== source) neighbour.send(change);
  }

  part(part: Part): void {
    if (this.#lacks(part)) this.parts.add(part);
  }

  /** `overheard` changes were multicast, so the rest of the cluster has them too. */
  change(source: Partner, received: Change, overheard: boolean): void {
    const joined = this.parts.join(received);
    if (!joined) {
      if (this.#lacks(received) && !source.asked) this.compare(source, false);
      return;
    }
    const { change, gathered } = joined;
    const ours = this.replicas.authored.has(change.key);
    const kind = (change.header ?? this.replicas.get(change.key)?.header)?.kind;
    if (ours && change.forgotten) this.replicas.disowned.set(change.key, change.version);
    if (ours || (source.scope === 'tree' && kind === 'broker')) return;
    const verdict = this.replicas.apply(change, gathered);
    if (verdict === 'gap' && !source.asked) this.compare(source, false);
    if (verdict === 'applied' && !(overheard && kind === 'broker')) this.spread(change, source);
  }

  /** Asks for what this broker lacks. With `reply`, the partner then asks in turn. */
  compare(partner: Partner, reply: boolean): void {
    partner.asked = true;
    partner.send({
      type: 'inventory',
      round: ++this.round,
      grades: this.#shared(partner.scope).map(({ key, grade }) => [key, grade]),
      reply,
    });
  }

  inventory(partner: Partner, { round, reply, ...inventory }: Inventory): void {
    const grades = new Map(inventory.grades);
    for (const replica of this.#shared(partner.scope)) {
      const grade = grades.get(replica.key) ?? 0;
      if (replica.grade > grade) for (const change of this.replicas.since(replica, grade)) partner.send(change);
    }
    partner.introduced = true;
    partner.send({ type: 'synced', round });
    if (reply) this.compare(partner, false);
  }

  /**
   * They go down the tree, since a difference shows at either end. One goes up only to a parent that has yet to ask.
   * A neighbour that is sending would queue an inventory for each, and each would fetch the same records again.
   */
  sendDigests(): void {
    const { members, neighbours } = this.partners;
    if (members.size > 0) this.multicast({ type: 'digest', digest: this.#digest('cluster') });
    const told = [...neighbours.values()].filter(
      ({ below, introduced, sending }) => !sending && (below || !introduced),
    );
    const digest = told.length > 0 ? this.#digest('tree') : 0;
    for (const neighbour of told) neighbour.send({ type: 'digest', digest });
  }

  digest(partner: Partner, digest: number): void {
    if (digest !== this.#digest(partner.scope) || !partner.synced) this.compare(partner, true);
  }

  #lacks({ key, version }: Change | Part): boolean {
    return !this.replicas.authored.has(key) && (this.replicas.get(key)?.grade ?? 0) < gradeOf(version, false, true);
  }

  #shared(scope: Partner['scope']): Replica[] {
    return this.replicas.all.filter((replica) => scope === 'cluster' || replica.isCluster());
  }

  #digest(scope: Partner['scope']): number {
    return this.#shared(scope).reduce((sum, { key, grade }) => (sum + crc32(key, grade >>> 0)) >>> 0, 0);
  }
}
