import { existsSync, mkdirSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { NetworkKey } from '../../wire/keys/key.ts';
import { readKeyFile } from '../../wire/keys/key-file.ts';
import { keepPrivate, OWNER_ONLY } from '../../wire/program/private-files.ts';
import { addSettingFlags } from '../settings/flags.ts';
import { readSettings } from '../settings/read.ts';
import { brokerSchema } from '../settings/schemas.ts';
import { formatConfig } from '../settings/write.ts';

const KEY_FILE = 'skerry.key';
const FIRST_CLUSTER = 'main';

/** The other flags are the broker's, and its help has them. */
const SHOWN: Record<string, string> = {
  '--cluster': `this site's name (for a new network: ${FIRST_CLUSTER})`,
  '--key-file': 'join the network that has this key, and make no new one',
  '--manager': 'the manager, if it is at another site',
  '--address': 'the interface for traffic between brokers, on a host that has several',
  '--data': 'keep the data in DIR/broker and DIR/manager (~/.skerry)',
};

const EXAMPLES = `
Any other option of "skerry broker" is written to its file too. No file is ever overwritten.

Examples:
  skerry init --cluster control
  skerry init /etc/skerry --cluster harbour --key-file skerry.key --manager 192.168.1.10:7700`;

type Values = Record<string, unknown>;

export function define(command: Command): void {
  command
    .description('Write a network key and commented config files, for the first host or for one that joins.')
    .argument('[DIR]', 'where to write them', '.');
  addSettingFlags(command, brokerSchema);
  for (const option of command.options) {
    const description = SHOWN[option.long as string];
    if (description) option.description = description;
    else option.hideHelp();
  }
  command.addHelpText('after', EXAMPLES).action(init);
}

function init(directory: string, flags: Values): void {
  const settings = readSettings(brokerSchema, flags, {});
  const { keyFile, manager, address, cluster = FIRST_CLUSTER } = settings;
  if (keyFile === undefined && manager !== undefined) {
    throw new SetupError(`the manager at ${manager} would refuse a new key: pass its key as --key-file`);
  }
  if (keyFile !== undefined && settings.cluster === undefined) {
    throw new SetupError("a host that joins needs its site's name: pass --cluster");
  }

  const given = Object.fromEntries(Object.entries(settings).filter(([property]) => property in flags));
  const shared = (program: string): Values => ({
    keyFile: KEY_FILE,
    address,
    data: 'data' in flags ? join(settings.data, program) : undefined,
  });
  const files = new Map<string, string>();
  const keys = keyFile === undefined ? [NetworkKey.generate()] : readKeyFile(keyFile);
  const keyInPlace = keyFile !== undefined && isSameFile(keyFile, join(directory, KEY_FILE));
  if (!keyInPlace) files.set(KEY_FILE, `${keys.join('\n')}\n`);
  if (keyFile === undefined) files.set('manager.toml', formatConfig('manager', shared('manager')));
  files.set('broker.toml', formatConfig('broker', { ...given, ...shared('broker'), cluster }));

  writeAllOrNone(directory, files);
  if (keyInPlace) keepPrivate(join(directory, KEY_FILE));
  console.log(describeNextSteps(directory, [...files.keys()], cluster));
}

function isSameFile(one: string, other: string): boolean {
  try {
    return statSync(one).isFile() && realpathSync(one) === realpathSync(other);
  } catch {
    return false;
  }
}

/** A config may come to hold passwords, so it is as private as the key. */
function writeAllOrNone(directory: string, files: Map<string, string>): void {
  const written: string[] = [];
  let file = resolve(directory);
  try {
    mkdirSync(file, { recursive: true, mode: 0o700 });
    for (const [name, text] of files) {
      file = resolve(directory, name);
      writeFileSync(file, '', { mode: OWNER_ONLY, flag: 'wx' });
      written.push(file);
      writeFileSync(file, text, { flush: true });
    }
  } catch (error) {
    for (const own of written) rmSync(own);
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code !== 'EEXIST' || syscall === 'mkdir') {
      throw new SetupError(`cannot write ${file} (${code}): name a directory that this account may write to`);
    }
    const cure =
      file.endsWith(KEY_FILE) && !existsSync(join(directory, 'broker.toml'))
        ? 'to join its network, pass it as --key-file'
        : 'edit the settings that are there';
    throw new SetupError(`${file} exists already, so nothing was written: ${cure}, or name another directory`);
  }
}

function describeNextSteps(directory: string, names: string[], cluster: string): string {
  const pathOf = (name: string): string => quoted(join(directory, name));
  const wrote = `Wrote ${names.map(pathOf).join(', ')}.`;
  const broker = `  skerry broker --config ${pathOf('broker.toml')}`;
  if (!names.includes('manager.toml')) return `${wrote} Start this host's broker with:\n\n${broker}`;
  return `${wrote} Start these two on this host, each in a terminal or as a service:

  skerry manager --config ${pathOf('manager.toml')}
${broker}

Copy ${KEY_FILE} to every other host, and keep it secret. On this LAN, a host then joins with:

  skerry broker --key-file ${KEY_FILE} --cluster ${cluster}

At another site, give that site a name, and the address from the manager's "ready" line:

  skerry broker --key-file ${KEY_FILE} --cluster NAME --manager HOST:7700`;
}

/** For this system's shell. */
function quoted(path: string): string {
  if (process.platform === 'win32') return /^[\w.:\\-]+$/.test(path) ? path : `"${path}"`;
  return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}
