import type { TableMessage } from './messages.ts';

/** Somebody that this broker keeps its tables equal with. */
export class Partner {
  /** It has been sent all that it lacked, so changes make sense to it. */
  introduced = false;
  /** The last comparison in which it has sent all that this broker lacked. */
  syncedRound = 0;
  /** An inventory has been sent to it, and not yet answered. */
  asked = false;
  /** It is in the middle of a large change, and whatever else it says waits behind that. */
  sending = false;
  /** The versions that it has confirmed, and those confirmed to it. */
  readonly confirmed = new Map<string, number>();
  readonly told = new Map<string, number>();

  constructor(
    readonly scope: 'cluster' | 'tree',
    readonly send: (message: TableMessage) => void,
    /** It is a child in the tree. */
    readonly below = false,
  ) {}

  get synced(): boolean {
    return this.syncedRound > 0;
  }
}

/** A member's one partner is its representative. A representative's are its members, and its neighbours in the tree. */
export class Partners {
  representative: Partner | undefined;
  /** By incarnation. */
  readonly members = new Map<string, Partner>();
  /** By cluster. One whose link is down stays until it is declared lost. */
  readonly neighbours = new Map<string, Partner>();
}
