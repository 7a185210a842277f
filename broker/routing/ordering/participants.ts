import type { Context } from '../../context.ts';
import { qosOf } from '../../interest.ts';
import { readFollower } from '../tables/marks.ts';
import type { Replica } from '../tables/record.ts';
import type { Directory } from '../tree/directory.ts';
import { distinct, includes, MIN_VOTERS, type Voter } from './ring.ts';

/** A broker that has a place in the sequence, or wants one. */
interface Follower extends Voter {
  /** Its clients publish or subscribe. Otherwise it only votes, or keeps messages for others. */
  uses: boolean;
  /** Messages are kept for it while it is away. */
  held: boolean;
}

/** Who takes part in ordering, as the marks in the records have it, and who should vote. */
export class Participants {
  readonly me: Voter;
  /** By the record and mark that they come from. This broker's own is under the empty key. */
  readonly #marks = new Map<string, Follower>();
  #changes = 0;
  #view: { revision: number; present: Follower[] } | undefined;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
  ) {
    const { identity, cluster, name } = context.self;
    this.me = { identity, cluster, name };
  }

  get revision(): number {
    return this.#changes + this.directory.revision;
  }

  /** One may be listed twice while a record takes the place of another. */
  get followers(): Follower[] {
    return [...this.#marks.values()];
  }

  get present(): Follower[] {
    const { revision } = this;
    if (this.#view?.revision !== revision) this.#view = { revision, present: this.followers.filter(this.isPresent) };
    return this.#view.present;
  }

  /** All brokers in reach, whether they follow or not: cluster by cluster, and the representative first. */
  get everybody(): Voter[] {
    const { directory, me } = this;
    const members = directory.known.flatMap(({ cluster }) =>
      directory.members(cluster).map(({ identity, name }) => ({ identity, cluster, name })),
    );
    return distinct([...members, me]);
  }

  readonly isPresent = ({ cluster, identity }: Voter): boolean =>
    identity === this.context.self.identity || this.directory.isPresent(cluster, identity);

  takesPart(cluster: string): boolean {
    return this.present.some((follower) => follower.uses && follower.cluster === cluster);
  }

  /** The clusters that new entries go to. */
  audience(voters: readonly Voter[]): string[] {
    return [...voters, ...this.present].map(({ cluster }) => cluster);
  }

  /** The first that is available in each cluster that takes part, topped up with the likeliest of the rest. */
  choose(available: Voter[], incumbents: readonly Voter[], atLeast = MIN_VOTERS): Voter[] {
    const taking = new Set(this.present.filter(({ uses }) => uses).map(({ cluster }) => cluster));
    const speaks = ({ cluster }: Voter, index: number): boolean =>
      taking.has(cluster) && available.findIndex((other) => other.cluster === cluster) === index;
    const speakers = available.filter(speaks);
    const distance = ({ cluster, identity }: Voter): number =>
      4 * Number(!taking.has(cluster)) +
      2 * Number(!includes(incumbents, identity)) +
      Number(this.directory.current(cluster)?.header.leaf === true);
    const rest = available.filter((voter) => !speakers.includes(voter)).sort((a, b) => distance(a) - distance(b));
    return [...speakers, ...rest.slice(0, Math.max(0, atLeast - speakers.length))];
  }

  /** Another's mark has come or gone, or no longer counts. */
  marked(replica: Replica, mark: string): void {
    const read = readFollower(mark);
    if (!read) return;
    const interest = replica.counted(replica.filters.get(mark));
    const { cluster } = replica.header;
    this.#set(
      `${replica.key} ${mark}`,
      interest === undefined ? undefined : { ...read, cluster, held: qosOf(interest) > 0 },
    );
  }

  setOwn(own: Pick<Follower, 'uses' | 'held'> | undefined): void {
    this.#set('', own && { ...this.me, ...own });
  }

  #set(key: string, follower: Follower | undefined): void {
    if (follower) this.#marks.set(key, follower);
    else this.#marks.delete(key);
    this.#changes++;
  }
}
