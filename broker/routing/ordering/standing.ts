import { SetupError } from '../../../wire/errors.ts';
import type { Ordering } from './ordering.ts';
import { nameOf } from './ring.ts';

// What an operator sees of ordering, and the one thing that an operator can do to it.

/** A publish normally takes less, a view change included. */
const OVERDUE_MS = 5000;

export interface OrderingStatus {
  /** `waiting`: nothing that is published here gets a number for now. */
  state: 'ordering' | 'catching-up' | 'waiting';
  /** As CLUSTER/BROKER. */
  voters: string[];
  /** Those without whom there can be no new ring. */
  waitingFor: string[];
  /** The last that this broker has delivered, or null if it does not follow the sequence. */
  number: number | null;
  /** Messages that were published here, and are not in the sequence yet. */
  unordered: number;
  /** Of what is kept here for other brokers. */
  keptBytes: number;
}

/** Null while ordered topics have never been used. */
export function orderingStatus(ordering: Ordering): OrderingStatus | null {
  const { parts, mark, outbox, convener } = ordering;
  const { established } = parts.vote;
  const { log } = parts.sequence;
  if (!established && !mark.uses) return null;
  return {
    state: stateOf(ordering),
    voters: established?.voters.map(nameOf) ?? [],
    waitingFor: convener.awaited.map(nameOf).sort(),
    number: log.state.placed ? log.cursor : null,
    unordered: outbox.count,
    keptBytes: log.bytes,
  };
}

/** Only for a broker whose clients use ordered topics. */
export function orderingProblem(ordering: Ordering): string | undefined {
  const { parts, mark, outbox, convener, catchUp } = ordering;
  if (!mark.uses) return undefined;
  const force = 'run skerry ring --force';
  const awaited = convener.awaited.map(nameOf).sort();
  if (awaited.length > 0) {
    return `ordered topics wait for ${awaited.join(', ')}: bring enough of them back, or if they are gone for good, ${force}`;
  }
  if (catchUp.stuck) {
    const number = parts.sequence.log.cursor + 1;
    return `no broker in reach has ordered message ${number}: bring back those that are away, or to give it up, ${force}`;
  }
  if (convener.nobodyFit) return 'ordered topics wait, since no voter has room on its disk: free some space';
  if (!isOverdue(ordering)) return undefined;
  return parts.vote.established
    ? `${outbox.count} ordered messages wait for a ring that this cluster is part of`
    : `ordered topics wait until this cluster has joined its network: make the manager reachable, or to begin alone, ${force}`;
}

/** Begins a ring of the brokers in reach, without the majority. */
export function forceRing(ordering: Ordering): void {
  if (!orderingStatus(ordering) || !(lacksVoters(ordering) || ordering.catchUp.stuck)) {
    throw new SetupError('ordered topics wait for nobody here, so there is nothing to force');
  }
  ordering.convener.force();
}

function stateOf(ordering: Ordering): OrderingStatus['state'] {
  const { parts, convener, catchUp } = ordering;
  if (lacksVoters(ordering) || convener.nobodyFit) return 'waiting';
  if (catchUp.lagging && parts.sequence.log.state.placed) return 'catching-up';
  return isOverdue(ordering) ? 'waiting' : 'ordering';
}

function lacksVoters({ parts, convener }: Ordering): boolean {
  return !parts.vote.established || convener.awaited.length > 0;
}

function isOverdue({ parts, outbox }: Ordering): boolean {
  return outbox.count > 0 && parts.context.wheel.nowMs - outbox.movedAtMs >= OVERDUE_MS;
}
