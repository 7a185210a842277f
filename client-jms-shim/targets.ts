import { type Endpoint, formatEndpoint } from '../wire/net/address.ts';
import { ADDRESS_FORMS, type BrokerAddress, isSecure, parseAddress } from './address.ts';
import { checkOptions, inRange } from './checks.ts';
import { completeLogin, findBrokerFor } from './credentials.ts';
import type { Target } from './dial.ts';
import type { ConnectOptions } from './options.ts';
import { OPTION_NAMES, secureContextOf } from './tls.ts';

/** The brokers that the options name, in the order in which to try them, or else the nearest. */
export async function targetsOf(options: ConnectOptions): Promise<Target[]> {
  const { address: given, tls } = options;
  if (tls !== undefined) checkOptions('tls', tls, ['ca', 'cert', 'key']);
  const login = completeLogin(options);
  if (login.username === undefined && login.password !== undefined) {
    throw new TypeError('there is a password, but no user: give username too');
  }
  if (given === undefined) {
    if (tls) throw new TypeError('tls needs an address: give the name that is in the certificate of the broker');
    return [{ address: { ...(await findBrokerFor(login, options.discovery)), scheme: 'mqtt', path: '' }, login }];
  }
  const addresses = [given].flat().map((address) => addressOf(address, tls !== undefined));
  if (addresses.length === 0) throw new TypeError('the list of addresses is empty: give at least one');
  const secureContext = tls && secureContextOf(tls, OPTION_NAMES);
  return addresses.map((address) => ({ address, login, secureContext }));
}

function addressOf(given: string | Endpoint, hasTls: boolean): BrokerAddress {
  const text =
    typeof given === 'string' ? given : formatEndpoint({ ...given, port: inRange('the port', given.port, 1, 65_535) });
  // This one is not quoted, because it may hold a password.
  if (text.includes('@')) throw new TypeError('the address has a user in it: give username and password instead');
  const address = parseAddress(text, hasTls ? 'mqtts' : 'mqtt');
  if (!address) throw new TypeError(`"${text}" is not a broker's address: give ${ADDRESS_FORMS}`);
  if (hasTls && !isSecure(address.scheme)) {
    throw new TypeError(`${address.scheme}:// has no TLS: use ${address.scheme}s://, or leave out tls`);
  }
  return address;
}
