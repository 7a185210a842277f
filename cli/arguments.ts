import { type Command, InvalidArgumentError, Option } from 'commander';
import { SetupError } from '../wire/errors.ts';
import { type Endpoint, LOOPBACK, parseEndpoint, parseHost } from '../wire/net/address.ts';

// The options that pub, sub and status share. Their letters are those of mosquitto_pub and mosquitto_sub.

export interface AddressFlags {
  host?: string;
  port?: number;
}

export function addAddressFlags(
  command: Command,
  portDescription: string,
  hostDescription = 'the host, or HOST:PORT',
): Command {
  return command
    .helpOption('--help', 'show this help')
    .option('-h, --host <HOST>', hostDescription)
    .option('-p, --port <PORT>', portDescription, wholeNumber(1, 65_535));
}

/** The address that the flags name, or nothing if neither was given. */
export function givenAddress({ host, port }: AddressFlags, standardPort: number): Endpoint | undefined {
  if (host === undefined) return port === undefined ? undefined : { host: LOOPBACK, port };
  const endpoint = parseEndpoint(host);
  if (endpoint && port !== undefined) throw new SetupError(`--host ${host} and --port both name a port: give it once`);
  if (endpoint) return endpoint;
  const alone = parseHost(host);
  if (!alone) {
    throw new SetupError(`--host is "${host}", but must be HOST or HOST:PORT, such as 192.168.1.10:${standardPort}`);
  }
  return { host: alone, port: port ?? standardPort };
}

export function qosOption(): Option {
  return new Option('-q, --qos <QOS>', 'the quality of service, 0, 1 or 2').argParser(wholeNumber(0, 2)).default(1);
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}
