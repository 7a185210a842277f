import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import { familyOf } from '../../../../wire/net/address.ts';
import { text } from '../../../../wire/program/settings.ts';

const ADDRESS =
  /^(?:\[(?<bracketed>[\da-f:.]+)\]|(?<bare>[\d.]+|[\da-f:.]+))(?:\/(?<bits>\d{1,3}))?(?::(?<port>\d+))?$/i;
const NAME = /^(?<wildcard>\*\.)?(?<name>[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)*)\.?(?::(?<port>\d+))?$/u;

/** `name` starts with a dot if it stands for all names below it. */
interface Entry {
  name?: string;
  addresses?: BlockList;
  port?: number;
}

export const allowListEntry = text(
  'a host name, *.suffix, an IP address or a CIDR range, each with an optional :PORT, such as *.example.com:443, 10.0.0.0/8 or [fd00::1]:80',
  (value) => parseEntry(value) !== undefined,
);

/** The places that an operator lets the broker call. Names are those in URLs, and addresses are the resolved ones. */
export class AllowList {
  readonly #entries: Entry[];

  constructor(entries: string[]) {
    this.#entries = entries.map((entry) => parseEntry(allowListEntry.parse(entry)) as Entry);
  }

  /** Without an address, says whether there is any that would do. */
  allows(host: string, port: number, address?: string): boolean {
    const called = host.replace(/\.$/, '');
    return this.#entries.some(({ name, addresses, port: only = port }) => {
      if (only !== port) return false;
      if (name) return name.startsWith('.') ? called.endsWith(name) : called === name;
      return address === undefined || addresses?.check(address, familyOf(address));
    });
  }
}

function parseEntry(entry: string): Entry | undefined {
  const parsed = parseAddresses(entry) ?? parseName(entry);
  return parsed?.port === 0 || (parsed?.port ?? 0) > 65_535 ? undefined : parsed;
}

function parseAddresses(entry: string): Entry | undefined {
  const { bracketed, bare, bits, port } = ADDRESS.exec(entry)?.groups ?? {};
  const address = bracketed ?? bare ?? '';
  const allBits = isIP(address) === 6 ? 128 : 32;
  if (!isIP(address) || Number(bits) > allBits) return undefined;
  const addresses = new BlockList();
  addresses.addSubnet(address, Number(bits ?? allBits), familyOf(address));
  return { addresses, port: port ? Number(port) : undefined };
}

function parseName(entry: string): Entry | undefined {
  const { wildcard, name = '', port } = NAME.exec(entry)?.groups ?? {};
  const ascii = domainToASCII(name);
  // A URL reads 10.1 as an address, so no URL has it as a name.
  if (!ascii || isIP(ascii)) return undefined;
  return { name: wildcard ? `.${ascii}` : ascii, port: port ? Number(port) : undefined };
}
