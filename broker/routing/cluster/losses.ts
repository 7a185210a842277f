import type { Dialer } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import type { Bookkeeper } from '../tables/bookkeeper.ts';
import type { Replica } from '../tables/record.ts';
import type { Membership } from './membership.ts';

/** Those who fell silent within this long of each other did so for one cause. */
const SAME_LOSS_S = 30;
const PROBE_MS = 5000;

interface Former {
  address: string;
  probedAtMs: number;
  /** Its host has answered that nothing listens there. */
  refuses: boolean;
}

/** Judges the members that are away. To a broker that is unplugged, all the others seem dead. */
export class Losses {
  /** By identity, all who have been members in this run. */
  readonly #members = new Map<string, Former>();

  constructor(
    private readonly context: Context,
    private readonly dialer: Dialer,
    private readonly membership: Membership,
    private readonly books: Bookkeeper,
  ) {}

  rosterChanged(): void {
    for (const { identity, address } of this.membership.members) {
      this.#members.set(identity, { address, probedAtMs: Number.NEGATIVE_INFINITY, refuses: false });
    }
  }

  /** One that there is no record of has been away for longer than anybody waits. */
  awayS(broker: string): number {
    const records = this.books.tables.replicas.all.filter((r) => r.isBroker() && r.header.identity === broker);
    return Math.min(...records.map((record) => this.#awayS(record)));
  }

  /**
   * A loss is believed by a side that is linked to the tree, or larger than the side that went with it. Halves believe
   * it unless the other clusters went too. Failing that, the lost broker's host must say that it is not running.
   */
  isCredible(broker: string): boolean {
    const { cluster } = this.context.self;
    const { directory, inTouch, tables } = this.books;
    const here = this.membership.members.length;
    const awayS = this.awayS(broker);
    if (inTouch || (awayS === Number.POSITIVE_INFINITY && here > 1)) return true;
    const gone = tables.replicas.all.filter((r) => !r.present && Math.abs(this.#awayS(r) - awayS) <= SAME_LOSS_S);
    const brokers = gone.flatMap((record) => (record.isBroker() ? [record.header.identity] : []));
    const there = new Set(brokers.filter((identity) => !directory.isPresent(cluster, identity))).size;
    const alone = gone.some(({ header }) => header.cluster !== cluster);
    return (there > 0 && (here > there || (here === there && !alone))) || this.#refuses(broker);
  }

  #awayS({ leftAtS }: Replica): number {
    const { uptime } = this.context;
    return uptime.secondsSince(leftAtS ?? uptime.nowS);
  }

  #refuses(broker: string): boolean {
    const { nowMs } = this.context.wheel;
    const former = this.#members.get(broker);
    if (!former || former.refuses || nowMs - former.probedAtMs < PROBE_MS) return former?.refuses ?? false;
    former.probedAtMs = nowMs;
    this.dialer.dial(former.address, {
      connected: (stream) => stream.destroy(),
      failed: (reason) => {
        former.refuses = reason.includes('ECONNREFUSED');
      },
    });
    return false;
  }
}
