import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { browse, MANAGER_SERVICE } from '../../../wire/discovery/discovery.ts';
import { ignore } from '../../../wire/ignore.ts';
import type { Keyring } from '../../../wire/keys/keyring.ts';
import { Seal } from '../../../wire/keys/seal.ts';
import { PROTOCOL_VERSION } from '../../../wire/link/frames.ts';
import { type Endpoint, formatEndpoint, isLoopback } from '../../../wire/net/address.ts';
import { DatagramSockets } from '../../../wire/net/datagram-sockets.ts';
import { fingerprintsOf } from '../../host/mdns.ts';

/** Together, long enough for three beacons of a representative. */
const PROBES = 6;
const PAUSE_MS = 250;
/** No cluster can have this name, so brokers pass over the probe without a word. */
const NO_CLUSTER = 'skerry doctor';

export interface Hearing {
  group: Endpoint;
  /** Why the group cannot be joined or sent to. */
  failure?: string;
  /** The probe came back, so this host's firewall lets the group out and in. */
  echoed: boolean;
  /** The brokers of this cluster that multicast, by incarnation, and for how long each was heard. */
  speakers: Map<string, { host: string; sinceMs: number; forMs: number }>;
  /** The hosts that multicast with another key. */
  strangers: Set<string>;
  /** The fingerprints of each manager that mDNS has found, by its address. */
  managers: Map<string, string[]>;
}

/** Listens to the group and to mDNS, on sockets of its own. */
export async function listenToLan(keys: Keyring, cluster: string, host: string, group: Endpoint): Promise<Hearing> {
  const hearing: Hearing = { group, echoed: false, speakers: new Map(), strangers: new Set(), managers: new Map() };
  const probe = sealOf(keys, NO_CLUSTER).close(Buffer.alloc(0));
  const seal = sealOf(keys, cluster);
  function hear(datagram: Buffer, source: string): void {
    hearing.echoed ||= datagram.equals(probe);
    const opened = seal.open(datagram);
    if (opened.verdict === 'rejected' && datagram[0] === PROTOCOL_VERSION) hearing.strangers.add(source);
    if (opened.verdict !== 'genuine') return;
    const sinceMs = hearing.speakers.get(opened.sender)?.sinceMs ?? performance.now();
    hearing.speakers.set(opened.sender, { host: source, sinceMs, forMs: performance.now() - sinceMs });
  }
  const multicastFailed = (failure: string): void => void Object.assign(hearing, { failure });
  const sockets = await DatagramSockets.open(
    { host, port: 0 },
    group,
    { suspect: 'another program', flag: '--address' },
    {
      received: (datagram, { address }) => isLoopback(address) === isLoopback(host) && hear(datagram, address),
      multicastFailed,
    },
  ).catch((error: Error) => multicastFailed(error.message));
  const search = browse(
    MANAGER_SERVICE,
    host,
    (service) => hearing.managers.set(formatEndpoint(service), fingerprintsOf(service)),
    ignore,
  );
  for (let round = 0; round < PROBES; round++) {
    if (!hearing.echoed) sockets?.multicast(probe);
    await sleep(PAUSE_MS);
  }
  search.close();
  sockets?.close();
  return hearing;
}

/** It serves for one run, so it does not follow the keyring. */
function sealOf({ all }: Keyring, cluster: string): Seal {
  return new Seal({ all, watchers: new Set() }, cluster, randomBytes(16).toString('base64url'));
}
