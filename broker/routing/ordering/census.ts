import type { Context } from '../../context.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import type { Participants } from './participants.ts';
import { distinct, lacking, type Voter } from './ring.ts';

/** The first ring has no voters before it. It needs a majority of all brokers that are remembered instead. */
export class Census {
  #view: { revision: number; awaited: Voter[] } | undefined;

  constructor(
    private readonly context: Context,
    private readonly books: Bookkeeper,
    private readonly participants: Participants,
  ) {}

  /** Other clusters forget a lost member at once, so each broker adds those of its own. */
  get fellows(): Voter[] {
    const { replicas } = this.books.tables;
    const records = replicas.of(this.context.self.cluster).filter(({ forgotten }) => !forgotten);
    return distinct(records.flatMap(({ header }) => (header.kind === 'broker' ? voterOf(header.cluster, header) : [])));
  }

  get all(): Voter[] {
    const { directory } = this.books;
    const listed = directory.known
      .filter(({ cluster }) => !directory.current(cluster)?.forgotten)
      .flatMap(({ cluster, members, holders }) => [...members, ...holders].map((broker) => voterOf(cluster, broker)));
    return distinct([this.participants.me, ...listed, ...this.fellows]);
  }

  /** One that uses ordered topics, and is away, may have begun a ring there. */
  get awaited(): Voter[] {
    const { revision, followers, isPresent } = this.participants;
    if (this.#view?.revision !== revision) {
      const awaited = distinct([...lacking([this.all], isPresent), ...followers.filter((other) => !isPresent(other))]);
      this.#view = { revision, awaited };
    }
    return this.#view.awaited;
  }
}

function voterOf(cluster: string, { identity, name }: Omit<Voter, 'cluster'>): Voter {
  return { identity, cluster, name };
}
