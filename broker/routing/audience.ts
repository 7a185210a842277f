import type { Audience } from '../boundary.ts';
import type { Seats } from './groups/seats.ts';
import type { Streams } from './streams/streams.ts';
import type { Bookkeeper } from './tables/bookkeeper.ts';

export function audienceOf({ tables, directory }: Bookkeeper, streams: Streams, groups: Seats): Audience {
  return {
    get revision() {
      return directory.revision;
    },
    isEmpty: (message) => !streams.isWanted(message) && !groups.index.overlaps(message.topic, () => true),
    watchFilters(watcher) {
      for (const { index } of [tables, groups]) index.watchers.push(watcher);
    },
  };
}
