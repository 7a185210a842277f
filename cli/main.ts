#!/usr/bin/env node
import { Command } from 'commander';
import { SetupError } from '../wire/errors.ts';
import { VERSION } from '../wire/version.ts';

interface Entry {
  summary: string;
  load(): Promise<{ define(command: Command): void }>;
}

const COMMANDS: Record<string, Entry> = {
  init: { summary: 'write a network key and config files', load: () => import('./commands/init.ts') },
  broker: { summary: 'run a broker', load: () => import('./commands/broker.ts') },
  manager: { summary: 'run the manager, the registry of clusters', load: () => import('./commands/manager.ts') },
  stop: { summary: 'stop the broker or manager on this host', load: () => import('./commands/stop.ts') },
  keygen: { summary: 'print a new network key', load: () => import('./commands/keygen.ts') },
  pub: { summary: 'publish a message', load: () => import('./commands/pub.ts') },
  sub: { summary: 'subscribe and print messages', load: () => import('./commands/sub.ts') },
  status: { summary: 'show the state of a broker or the manager', load: () => import('./commands/status.ts') },
  trace: { summary: 'follow a topic across the network, hop by hop', load: () => import('./commands/trace.ts') },
  doctor: { summary: 'find what is wrong, and say how to cure it', load: () => import('./commands/doctor.ts') },
  services: { summary: 'list the named services that are online', load: () => import('./commands/services.ts') },
  forget: { summary: 'give up a cluster or broker that will not return', load: () => import('./commands/forget.ts') },
  ring: { summary: 'show or force the ring for ordered topics', load: () => import('./commands/ring.ts') },
  backup: { summary: 'copy the data of a broker or the manager', load: () => import('./commands/backup.ts') },
  restore: { summary: 'put a backup in place', load: () => import('./commands/restore.ts') },
  user: { summary: 'add, remove, list and import users', load: () => import('./commands/user.ts') },
  rule: { summary: 'say who may publish and subscribe to what', load: () => import('./commands/rule.ts') },
  demo: { summary: 'run a network of three sites on this machine', load: () => import('./commands/demo.ts') },
};

const program = new Command('skerry')
  .description('One MQTT topic space across many sites.')
  .version(VERSION, '--version', 'print the version')
  .helpOption('-h, --help', 'show this help')
  .helpCommand('help [command]', "show a command's options")
  .enablePositionalOptions()
  // Commander puts "Did you mean" on a line of its own.
  .configureOutput({ outputError: (text, write) => write(`${text.trim().replaceAll('\n', ' ')}\n`) })
  .addHelpText('after', '\nStart with "skerry demo", or with "skerry broker" for an MQTT broker on 127.0.0.1:1883.');

// Only the command that was asked for is loaded, so that the short ones do not wait for the broker's modules.
const [first, second] = process.argv.slice(2);
const wanted = first === 'help' ? second : first;
for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
  const command = program.command(name).summary(summary);
  if (name === wanted) (await load()).define(command);
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  program.error(`error: ${error.message}`);
}
