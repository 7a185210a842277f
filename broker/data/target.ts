import type { Judge } from '../criteria.ts';
import type { Interest } from '../interest.ts';
import type { Session } from './session.ts';
import { type Grant, grantOf, type Subscription } from './subscription.ts';

/** A session that wants a topic. */
export interface Target {
  session: Session;
  grant: Grant;
  /** For the session's own publishes, if it wants those. */
  own: Grant | undefined;
  /** If any of its subscriptions has a selector, this gives the grant for each message. */
  select: ((selects: Judge, own: boolean) => Grant | undefined) | undefined;
}

/** A session mostly subscribes to its filters in one way. They then share one of these. */
export interface Entry extends Subscription {
  session: Session;
  interest: Interest;
  /** The targets of each topic that nothing else matches. */
  alone: readonly [Target] | undefined;
}

/** One for each session among the entries that match a topic. */
export function targetsOf(entries: Entry[]): readonly Target[] {
  if (entries.length === 1) return aloneOf(entries[0] as Entry);
  const bySession = new Map<Session, Entry[]>();
  for (const entry of entries) {
    const own = bySession.get(entry.session);
    if (own) own.push(entry);
    else bySession.set(entry.session, [entry]);
  }
  return Array.from(bySession, ([session, own]) =>
    own.length === 1 ? aloneOf(own[0] as Entry)[0] : targetOf(session, own),
  );
}

function aloneOf(entry: Entry): readonly [Target] {
  entry.alone ??= [targetOf(entry.session, [entry])];
  return entry.alone;
}

function targetOf(session: Session, entries: Entry[]): Target {
  const grant = grantOf(entries);
  const grantOfSome = (some: Entry[]): Grant | undefined =>
    some.length === entries.length ? grant : some.length > 0 ? grantOf(some) : undefined;
  const local = entries.filter(({ noLocal }) => !noLocal);
  const select: Target['select'] = (selects, own) =>
    grantOfSome((own ? local : entries).filter(({ criteria }) => selects(criteria)));
  const selective = entries.some(({ criteria }) => criteria?.selector);
  return { session, grant, own: grantOfSome(local), select: selective ? select : undefined };
}
