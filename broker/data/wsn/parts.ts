import type { RateLimitedLog } from '../../../wire/program/rate-limited-log.ts';
import type { Context } from '../../context.ts';
import type { Data } from '../data.ts';
import type { HttpClient } from './calls/http-client.ts';
import type { Renderer } from './renderer.ts';
import type { Resources } from './resources/resources.ts';
import type { Budget } from './work/budget.ts';
import type { Turns } from './work/turns.ts';
import type { WaitingRoom } from './work/waiting-room.ts';
import type { ContentFilters } from './xpath/content-filters.ts';

/** What the door's operations and resources are given. */
export interface Parts {
  context: Context;
  data: Data;
  /** Without a final slash. */
  publicUrl: string | undefined;
  resources: Resources;
  /** For calls to consumers and publishers. */
  http: HttpClient;
  filters: ContentFilters;
  renderer: Renderer;
  turns: Turns;
  waitingRoom: WaitingRoom;
  /** For large deliveries. Subscriptions that are failing have their own, and so cannot use up that of the others. */
  budgets: Record<'healthy' | 'failing', Budget>;
  /** Apart from the broker's, whose few subjects a crowd of dead consumers would fill. */
  warnings: RateLimitedLog;
}
