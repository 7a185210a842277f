import type { Location } from '../../../wire/net/network.ts';
import type { Context } from '../../context.ts';
import { idOf } from './ids.ts';
import type { ManagerAddress } from './manager-address.ts';
import type { Join, Member, Seek } from './messages.ts';

/** What this broker says of itself to get into a cluster, or to found one. */
export class Applicant {
  /** Of all the rosters that it has been in, over all of its starts. */
  highestSerial: number;
  readonly #reserve: true | undefined;
  readonly #startedAtMs: number;

  constructor(
    private readonly context: Context,
    private readonly manager: ManagerAddress,
  ) {
    this.highestSerial = context.store.fact<number>('highest_serial') ?? 0;
    this.#reserve = context.situation.representative ? undefined : true;
    this.#startedAtMs = context.clock.wallMs();
  }

  saw(highestSerial: number): void {
    if (highestSerial <= this.highestSerial) return;
    this.highestSerial = highestSerial;
    this.context.store.saveFact('highest_serial', highestSerial);
  }

  seek({ address }: Location): Seek {
    const { identity } = this.context.self;
    return { type: 'seek', identity, address, startedAtMs: this.#startedAtMs, reserve: this.#reserve };
  }

  join(location: Location, tenure: string): Join {
    return {
      type: 'join',
      tenure,
      applicant: this.#particulars(location),
      reserve: this.#reserve,
      highestSerial: this.highestSerial,
      manager: this.manager.configured ?? null,
    };
  }

  founder(location: Location): Member {
    const { incarnation } = this.context.self;
    return { ...this.#particulars(location), incarnation, id: idOf(this.highestSerial + 1, this.#reserve) };
  }

  #particulars({ address, lan }: Location): Join['applicant'] {
    const { self, situation } = this.context;
    return { identity: self.identity, name: self.name, address, lan, hasPeers: situation.peer.length > 0 || undefined };
  }
}
