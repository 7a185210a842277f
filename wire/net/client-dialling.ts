import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { isLocalhost, LOOPBACK, LOOPBACKS } from './address.ts';

/** Node's own 250 ms would give up every address of a name but the last, over a slow link. */
const ATTEMPT_MS = 1800;

/** A hosts file may give `localhost` one family, while the broker listens on the other. */
const lookUp: LookupFunction = (name, options, found) => {
  if (!isLocalhost(name)) return lookup(name, options, found);
  const all = LOOPBACKS.map((address) => ({ address, family: isIP(address) }));
  process.nextTick(() => (options.all ? found(null, all) : found(null, LOOPBACK, 4)));
};

/** The options with which a client's socket tries each address of a name in turn. */
export const EACH_ADDRESS = { lookup: lookUp, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ATTEMPT_MS };
