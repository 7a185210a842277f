import type { LetterOf } from './letters.ts';
import { includes, lacking, type Ring, type Voter } from './ring.ts';

// What a new ring takes over from those before it, judged from the promises alone.

export type Promised = LetterOf<'promise'>;
type Keeper = Promised & { log: NonNullable<Promised['log']> };

interface Inheritance extends Pick<Ring, 'base' | 'from' | 'floor'> {
  /** Who has the log, and how much of that it knows to be committed. */
  source: Voter | undefined;
  cursor: number;
}

/** The latest ring that anybody has agreed to. */
export function latestOf(promises: Promised[], established: Ring | undefined): Ring | undefined {
  const later = promises.flatMap(({ accepted }) =>
    accepted && accepted.epoch > (established?.epoch ?? 0) ? accepted : [],
  );
  return later.sort((a, b) => b.epoch - a.epoch)[0] ?? established;
}

/**
 * The sets of voters that may be ordering. A ring that is not known to have begun may have, so both it and those
 * before it count. It cannot have if one of its voters has promised a higher epoch without ever having had its log.
 */
export function electorates(latest: Ring, promises: Promised[]): Voter[][] {
  const refuted = promises.some(
    ({ from, log, forgetful }) =>
      !forgetful && includes(latest.voters, from.identity) && (log?.epoch ?? 0) < latest.epoch,
  );
  const sets = refuted && latest.former.length > 0 ? latest.former : [latest.voters, ...latest.former];
  const keyOf = (voters: Voter[]): string => String(voters.map(({ identity }) => identity).sort());
  return [...new Map(sets.map((voters) => [keyOf(voters), voters])).values()];
}

/**
 * Those who have yet to promise, of the sets that have no majority. A forgetful voter may be all that one majority has in
 * common with another, so it counts only when its whole set has promised.
 */
export function awaitedOf(sets: Voter[][], promises: Map<string, Promised>): Voter[] {
  const doubted = lacking(sets, ({ identity }) => promises.get(identity)?.forgetful === false);
  return doubted.filter(({ identity }) => !promises.has(identity));
}

/** The longest tail of the highest epoch. A majority has promised, so that holds all that was ever committed. */
export function inherit(promises: Promised[]): Inheritance {
  const [best] = keepers(promises).sort((a, b) => b.log.epoch - a.log.epoch || b.log.last - a.log.last);
  const { last: base = 0, epoch: from = 0, cursor = 0 } = best?.log ?? {};
  return { source: best?.from, base, from, cursor, floor: 0 };
}

/** Without a majority: the best log that has all that is known to be committed, less what nobody here has any more. */
export function salvage(promises: Promised[], committed: number): Inheritance {
  const heritage = inherit(keepers(promises).filter(({ log }) => log.last >= committed));
  if (!heritage.source) return { ...heritage, base: committed, cursor: committed, floor: committed };
  let floor = heritage.cursor;
  for (const { log } of keepers(promises).sort((a, b) => b.log.cursor - a.log.cursor)) {
    if (log.cursor >= floor) floor = Math.min(floor, log.start);
  }
  return { ...heritage, floor };
}

function keepers(promises: Promised[]): Keeper[] {
  return promises.filter((promise): promise is Keeper => promise.log !== undefined);
}
