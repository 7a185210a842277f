import { SetupError } from '../../../wire/errors.ts';
import type { Context } from '../../context.ts';
import type { Directory } from '../tree/directory.ts';
import type { Replica } from './record.ts';
import type { Replicas } from './replicas.ts';
import type { Replication } from './replication.ts';

/** A cluster that is out of reach or, with `broker`, an absent member of one that is not. */
export interface Absentee {
  cluster: string;
  broker?: string;
}

export function nameOf({ cluster, broker }: Absentee): string {
  return broker === undefined ? cluster : `${cluster}/${broker}`;
}

/** Those who are away and still remembered, and the operator's word that one of them will not return. */
export class Absentees {
  constructor(
    private readonly context: Context,
    private readonly replicas: Replicas,
    private readonly replication: Replication,
    private readonly directory: Directory,
  ) {}

  /** Absent brokers appear only if messages are held for them, or if they keep topics local. */
  get all(): Absentee[] {
    const { directory } = this;
    const found = new Map<string, Absentee>();
    for (const replica of this.replicas.all.filter(({ forgotten }) => !forgotten)) {
      const { cluster } = replica.header;
      const listed: Absentee[] =
        directory.reachable(cluster) || cluster === this.context.self.cluster
          ? this.#absentHolders(replica).map((broker) => ({ cluster, broker }))
          : [{ cluster }];
      for (const absentee of listed) found.set(nameOf(absentee), absentee);
    }
    return [...found.keys()].sort().map((name) => found.get(name) as Absentee);
  }

  /** Takes `CLUSTER`, `CLUSTER/BROKER`, or a broker's name where that is enough. */
  find(name: string): Absentee {
    const { all } = this;
    const exact = all.filter((absentee) => nameOf(absentee) === name);
    const [found, second] = exact.length > 0 ? exact : all.filter(({ broker }) => broker === name);
    if (found && !second) return found;
    const whole = all.find(({ cluster, broker }) => broker === undefined && name.startsWith(`${cluster}/`));
    if (whole)
      throw new SetupError(
        `all of cluster ${whole.cluster} is out of reach: forget ${whole.cluster}, or wait until it is back`,
      );
    const cure =
      all.length === 0 ? 'nobody is, so there is nothing to forget' : `choose from ${all.map(nameOf).join(', ')}`;
    throw new SetupError(
      `${name} ${found ? 'is in several clusters' : 'is not away with messages held for it'}: ${cure}`,
    );
  }

  /** For a whole cluster, or a broker of this one. The forgotten records spread like any change. */
  forget({ cluster, broker }: Absentee): void {
    const records = this.replicas.all.filter(({ header, present }) => header.cluster === cluster && !present);
    const gone = new Set([
      broker,
      ...records.flatMap((old) => (old.forgotten && old.isBroker() ? [old.header.name] : [])),
    ]);
    for (const replica of records) {
      const absent = this.#absentHolders(replica);
      // An earlier representative's record may be all that holds the interest of several brokers.
      const named = broker === undefined || (absent.includes(broker) && absent.every((name) => gone.has(name)));
      if (!named) continue;
      const change = { ...this.replicas.whole(replica), filters: [], interests: [], checksum: 0, forgotten: true };
      if (this.replicas.apply(change) === 'applied') this.replication.spread(change);
    }
  }

  #absentHolders({ header, holders }: Replica): string[] {
    const present = [this.context.self, ...this.directory.members(header.cluster)].map(({ identity }) => identity);
    const awaited = header.kind === 'broker' && header.policy.local.length > 0 ? [header] : holders;
    return awaited.filter(({ identity }) => !present.includes(identity)).map(({ name }) => name);
  }
}
