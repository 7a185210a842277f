import type { Context } from '../../context.ts';
import { holdOf, type Interest } from '../../interest.ts';
import { Author } from './author.ts';
import type { BrokerHeader, Change } from './record.ts';
import type { Replicas } from './replicas.ts';

/** This broker's record: the filters of its clients. */
export class BrokerRecord {
  readonly #author: Author<BrokerHeader>;
  /** How many filters have each hold. */
  readonly #holds = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
  ) {
    this.#author = new Author(context, replicas, context.self.incarnation);
  }

  get version(): number {
    return this.#author.version;
  }

  get holdS(): number {
    let longestS = 0;
    for (const holdS of this.#holds.keys()) longestS = Math.max(longestS, holdS);
    return longestS;
  }

  set(filter: string, interest: Interest | undefined): void {
    this.#count(this.#author.get(filter), -1);
    this.#count(interest, 1);
    this.#author.set(filter, interest);
  }

  commit(): Change | undefined {
    const { cluster, identity, name, incarnation, listeners } = this.context.self;
    // What earlier incarnations wanted has either been restored, or ended with its session.
    this.#author.retire(
      this.replicas
        .of(cluster)
        .filter((old) => old.isBroker() && old.header.identity === identity && old.key !== incarnation),
    );
    const { advertise: advertised, leaf, local, routes } = this.context.situation;
    const said = { listeners, advertised, policy: { leaf, local, routes } };
    return this.#author.commit({ kind: 'broker', cluster, identity, name, ...said, holdS: this.holdS });
  }

  #count(interest: Interest | undefined, change: number): void {
    if (interest === undefined) return;
    const total = (this.#holds.get(holdOf(interest)) ?? 0) + change;
    if (total > 0) this.#holds.set(holdOf(interest), total);
    else this.#holds.delete(holdOf(interest));
  }
}
