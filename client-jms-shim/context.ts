import type { Identity } from './identity.ts';
import type { Settings } from './options.ts';
import type { Dispatcher } from './receiving/dispatcher.ts';
import type { Feeds } from './receiving/feeds.ts';
import type { Outbox } from './sending/outbox.ts';

/** What the sessions of one connection share. */
export interface Context {
  settings: Settings;
  identity: Identity;
  outbox: Outbox;
  feeds: Feeds;
  dispatcher: Dispatcher;
}

/** The part of it that sending takes. A login has an outbox of its own. */
export type SendContext = Pick<Context, 'settings' | 'identity' | 'outbox'>;
