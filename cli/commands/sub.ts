import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { validateTopic } from 'mqtt';
import { NOTICES_TOPIC } from '../../topics/services.ts';
import { SetupError } from '../../wire/errors.ts';
import { qosOption, wholeNumber } from '../arguments.ts';
import { Connection } from '../connection.ts';
import { Printer, type PrintFlags } from '../printer.ts';
import { stopSignal } from '../stop-signal.ts';
import { addTargetFlags, type TargetFlags } from '../target.ts';

interface Flags extends TargetFlags, PrintFlags {
  topic?: string[];
  timeout?: number;
  qos: 0 | 1 | 2;
}

const FLUSH_GRACE_MS = 1000;

const EXAMPLES = `
Without --host or --port it uses the broker on this host, else one that it finds on the LAN.
A login is never sent to one that was found on the LAN.
In a filter, + stands for one level and a final # for any number of them.

Examples:
  skerry sub -v "plant/#"
  skerry sub -h 192.168.1.10 -t "plant/+/state" --count 1 --timeout 10
  skerry sub -h wss://broker.example:8884 -u panel "plant/#"
  skerry sub --sender '$service/tickets'
  skerry sub --sequence -v '$ordered/#'`;

export function define(command: Command): void {
  command
    .description('Subscribe, and print each message on a line of its own until Ctrl-C.')
    .argument('[filters...]', 'the topic filters')
    .option('-t, --topic <FILTER>', 'a filter, in place of an argument; may be repeated', append)
    .option('-v, --verbose', 'print the topic before each message')
    .option('--sender', 'print the address of whoever sent a message to a service before it')
    .option('--sequence', 'print the number of a message of an ordered topic before it')
    .option('-C, --count <N>', 'end after this many messages', wholeNumber(1, 1_000_000_000))
    .option('-W, --timeout <SECONDS>', 'end after this time; an error if --count is not reached', wholeNumber(1, 1e6))
    .addOption(qosOption());
  addTargetFlags(command).addHelpText('after', EXAMPLES).action(subscribe);
}

function append(filter: string, earlier: string[] = []): string[] {
  return [...earlier, filter];
}

async function subscribe(words: string[], flags: Flags): Promise<void> {
  const filters = [...words, ...(flags.topic ?? [])];
  checkFilters(filters);
  const timeoutMs = flags.timeout === undefined ? undefined : flags.timeout * 1000;
  const connection = await Connection.open(flags, timeoutMs);
  const printer = new Printer(flags);
  const signalled = once(stopSignal(), 'abort');
  const timedOut = timeoutMs === undefined ? [] : [sleep(timeoutMs, 'timeout', { ref: false })];
  const ended = Promise.race([printer.finished, signalled, ...timedOut]).finally(() => printer.stop());

  const isWanted = (topic: string): boolean => topic !== NOTICES_TOPIC || filters.includes(topic);
  // Messages may follow the SUBACK in the same read, so printing starts before subscribing.
  connection.receive(async (message) => !isWanted(message.topic) || printer.print(message));
  const subscribed = connection.subscribe(filters, flags.qos).then(() => {
    console.error(`subscribed to ${filters.join(', ')} at ${connection.address}`);
    return ended;
  });
  let ending: unknown;
  try {
    ending = await connection.whileOpen(Promise.race([ended, subscribed]));
  } finally {
    await flush(printer, signalled);
    await connection.close();
  }
  if (ending === 'timeout' && flags.count !== undefined && printer.printed < flags.count) {
    throw new SetupError(
      `${printer.printed} of ${flags.count} messages came in ${flags.timeout} s: check the filter, or wait longer`,
    );
  }
}

/** Only a signal ends the wait for a slow reader, because that leaves it with part of a message. */
async function flush(printer: Printer, signalled: Promise<unknown>): Promise<void> {
  const givenUp = signalled.then(async () => {
    await sleep(FLUSH_GRACE_MS, undefined, { ref: false });
    throw new SetupError('stopped before the output took all of the last message: check the program that reads it');
  });
  await Promise.race([printer.flush(), givenUp]);
}

function checkFilters(filters: string[]): void {
  if (filters.length === 0) throw new SetupError('there is no filter: give one, or "#" in quotes for every topic');
  const wrong = filters.find((filter) => filter === '' || !validateTopic(filter));
  if (wrong !== undefined) {
    throw new SetupError(`"${wrong}" is not a topic filter: give + and # a whole level each, and # only the last`);
  }
}
