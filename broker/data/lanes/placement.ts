import type { TrackRouting } from '../../boundary.ts';
import type { Session } from '../session.ts';
import type { Badge, Lane } from './lane.ts';

/** Says which lane a client is in, and which track its messages take. */
export class Placement {
  /** Empty, or the default lane is the last. */
  lanes: Lane[] = [];
  /** Those that are still on the track of an earlier lane. */
  readonly #moving = new Set<Session>();

  constructor(private readonly tracks: TrackRouting) {}

  /** A lane's own port comes first, and then the order of the settings. */
  laneOf(badge: Badge): Lane | undefined {
    return this.#named(badge.port) ?? this.lanes.find((lane) => lane.takes(badge)) ?? this.lanes.at(-1);
  }

  place(session: Session): void {
    const { clientId, user, badge } = session;
    session.lane = this.laneOf(badge ?? { user: user ?? undefined, clientId, port: undefined });
    this.#moveOn(session);
  }

  /** A will follows its client's messages, also those from before the broker started. */
  trackOfWill(session: Session | undefined, lane: string): number {
    return session?.track ?? (this.#named(lane) ?? this.lanes.at(-1))?.track ?? 0;
  }

  tick(): void {
    for (const session of this.#moving) this.#moveOn(session);
  }

  #named(lane: string | undefined): Lane | undefined {
    return this.lanes.find(({ name }) => name === lane);
  }

  #moveOn(session: Session): void {
    const { track } = session.lane as Lane;
    if (session.track === undefined) return;
    if (this.tracks.staysBehind(track, session.track)) session.track = track;
    if (session.track === track || session.ended) this.#moving.delete(session);
    else this.#moving.add(session);
  }
}
