import { isBridgeShare } from '../bridge-share.ts';
import type { Context } from '../context.ts';
import { type Message, NO_PICKS } from '../message.ts';
import { describeLosses, type Restored } from '../storage/restored.ts';
import type { Target } from './target.ts';

/** An origin that restarts with a wrong clock overstates the age of its log, so ages do not count for ever. */
const HEEDED_MS = 30 * 24 * 3600_000;

interface Saved extends Pick<Restored, 'lastSession' | 'keptQueues'> {
  /** By the calendar. */
  atMs: number;
  /** The sequence has come to an ordered message from after it. */
  passed?: boolean;
}

/**
 * The moment at which this broker started from a backup. Its cursors are old, so it is sent again whatever is still kept
 * for others, and nobody knows how much of that its clients have had. But all that they have had is older than this
 * moment, and nothing that is older is owed to a session that began after it.
 */
export class RestorePoint {
  readonly #saved: Saved | undefined;

  constructor(private readonly context: Context) {
    const { calendar, counters, logger, store } = context;
    const [restored, saved] = [store.fact<string>('restored'), store.fact<string>('restore_point')];
    if (!restored) {
      this.#saved = saved ? JSON.parse(saved) : undefined;
      return;
    }
    const { lastSession, keptQueues, ...losses }: Restored = JSON.parse(restored);
    counters.sessionsLost += losses.sessions;
    counters.expired += losses.messages;
    logger.warn(`starting from a backup (${describeLosses(losses)})`);
    store.write("DELETE FROM facts WHERE name = 'restored'");
    this.#saved = { atMs: calendar.nowMs, lastSession, keptQueues };
    this.#save();
  }

  isAfter(publishedAtMs: number): boolean {
    const saved = this.#saved;
    return saved !== undefined && publishedAtMs < saved.atMs && this.context.calendar.nowMs < saved.atMs + HEEDED_MS;
  }

  /** For each entry of the sequence in turn. Once it is false it stays so, since network time may leap. */
  isAfterEntry(stamp: number): boolean {
    const saved = this.#saved;
    if (!saved || saved.passed) return false;
    const { calendar } = this.context;
    saved.passed = !this.isAfter(calendar.nowMs - (calendar.stamp() - stamp) / 1000);
    if (saved.passed) this.#save();
    return !saved.passed;
  }

  /** Leaves an older message only the queues that came with the backup: takes off its other picks, and gives those targets. */
  narrow(message: Message, targets: readonly Target[]): readonly Target[] {
    const { counters, self, warnings } = this.context;
    const { lastSession, keptQueues } = this.#saved as Saved;
    const kept = targets.filter(({ session }) => session.id <= lastSession);
    const picks = message.picks.filter(
      ({ broker, share }) => keptQueues || broker !== self.identity || isBridgeShare(share),
    );
    if (kept.length === targets.length && picks.length === message.picks.length) return targets;
    message.picks = picks.length > 0 ? picks : NO_PICKS;
    counters.skipped++;
    warnings.warn('restored', 'skipping messages from before the restore, which clients here may have had');
    return kept;
  }

  #save(): void {
    this.context.store.saveFact('restore_point', JSON.stringify(this.#saved));
  }
}
