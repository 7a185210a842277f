// Each `out` filter of a bridge is a shared group, whose one member is the bridge. So origins pick its host, hold
// messages for it, and pick again when it is lost. No client's group has a name that starts with `#`.

const PREFIX = '$share/#';

/** What the name of such a group says. */
export interface BridgeAddress {
  cluster: string;
  name: string;
  /** The digest of the remote's name, as trails have it. */
  remote: string;
  /** Bridges with the same one put a message in the same place. */
  destination: string;
}

export function bridgeShareOf({ cluster, name, remote, destination }: BridgeAddress, filter: string): string {
  return `${PREFIX}${cluster} ${name} ${remote} ${destination}/${filter}`;
}

export function readShare(share: string): BridgeAddress | undefined {
  if (!isBridgeShare(share)) return undefined;
  const fields = share.slice(PREFIX.length, share.indexOf('/', PREFIX.length)).split(' ');
  const [cluster = '', name = '', remote = '', destination = ''] = fields;
  return { cluster, name, remote, destination };
}

export function isBridgeShare(share: string): boolean {
  return share.startsWith(PREFIX);
}

/** The same for all groups of one bridge, however its members are set up. Empty for a client's group. */
export function bridgeOf(share: string): string {
  return isBridgeShare(share) ? share.slice(PREFIX.length, share.indexOf(' ', share.indexOf(' ') + 1)) : '';
}
