import type { LetterOf } from './letters.ts';
import type { Parts } from './parts.ts';
import { includes, type Ring } from './ring.ts';

const POLL_MS = 500;

type Report = Pick<LetterOf<'report'>, 'cursor' | 'floor' | 'owed' | 'away'>;

/**
 * The first voter that is present polls the followers until each has all that is committed, which tells them of a lost
 * tail too. It raises the floor to the lowest of their cursors. An absent one counts for as long as its hold.
 */
export class Steward {
  readonly #reports = new Map<string, Report>();

  constructor(
    private readonly parts: Parts,
    private readonly whenKnown: (action: (confirmed: boolean) => void) => void,
  ) {}

  /** Cursors of another lineage mean nothing. */
  forget(): void {
    this.#reports.clear();
  }

  reported({ from, cursor, floor, owed, away }: LetterOf<'report'>): void {
    this.#reports.set(from.identity, { cursor, floor, owed, away });
  }

  /** On any follower. */
  polled({ from, heldFor }: LetterOf<'poll'>, held: boolean): void {
    const { context, courier, participants, sequence } = this.parts;
    const { log } = sequence;
    if (!log.state.placed) return;
    if (held && !log.state.owed && heldFor.includes(context.self.identity)) this.#confirmHold();
    // What this broker has published is owed to these, even if the steward has yet to hear of them.
    const absent = participants.followers.filter((follower) => follower.held && !participants.isPresent(follower));
    const report = { cursor: log.cursor, owed: log.state.owed, away: absent.map(({ identity }) => identity) };
    context.store.whenSynced(() => courier.tell(from, { type: 'report', ...report }));
  }

  tick(ring: Ring): void {
    const { context, courier, participants, sequence } = this.parts;
    if (!context.wheel.strikes(POLL_MS)) return;
    if (ring.voters.find(participants.isPresent)?.identity !== context.self.identity) {
      this.forget();
      return;
    }
    const { present, followers } = participants;
    const reportOf = (identity: string): Report | undefined => this.#reports.get(identity);
    const away = present.flatMap(({ identity }) => reportOf(identity)?.away ?? []);
    const awaited = new Set([...away, ...[...ring.voters, ...followers].map(({ identity }) => identity)]);
    for (const identity of this.#reports.keys()) if (!awaited.has(identity)) this.#reports.delete(identity);
    const { cursor } = sequence.log;
    sequence.hear(0, Math.min(cursor, ...[...awaited].map((identity) => reportOf(identity)?.cursor ?? 0)));

    const { floor } = sequence.log.state;
    const whole = ring.voters.every(participants.isPresent);
    const heldFor = present.filter(({ held, identity }) => whole && held && !reportOf(identity)?.owed);
    const behind = present.filter(({ identity }) => {
      const report = reportOf(identity);
      const outdated = report?.away.some((other) => !includes(followers, other));
      return !report || report.cursor < sequence.committed || report.floor < floor || outdated;
    });
    const clusters = [...heldFor, ...behind].map(({ cluster }) => cluster);
    courier.tellAll(clusters, { type: 'poll', heldFor: heldFor.map(({ identity }) => identity) });
  }

  /** A steward may be cut off without knowing it yet. Its word counts once all voters have this broker's mark. */
  #confirmHold(): void {
    const { participants, sequence, vote } = this.parts;
    const ring = vote.established;
    this.whenKnown((confirmed) => {
      const stands = vote.established === ring && ring?.voters.every(participants.isPresent);
      if (confirmed && stands) sequence.log.set({ owed: true });
    });
  }
}
