import type { Site } from '../boundary.ts';
import type { Context } from '../context.ts';
import type { Directory } from './tree/directory.ts';

/** The map of the network, as bridges need it. */
export function siteOf({ self }: Context, directory: Directory): Site {
  return {
    get alone() {
      return directory.members(self.cluster).length < 2;
    },
    isPresent: (cluster, broker) => broker === self.identity || directory.isPresent(cluster, broker),
    knows(broker) {
      const isIt = ({ identity }: { identity: string }): boolean => identity === broker;
      return isIt(self) || directory.known.some(({ members, holders }) => members.some(isIt) || holders.some(isIt));
    },
  };
}
