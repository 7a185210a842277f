import type { Command } from 'commander';
import { validateTopic } from 'mqtt';
import { MQTT_PORT } from '../../client-jms-shim/find-broker.ts';
import { SetupError } from '../../wire/errors.ts';
import { type AddressFlags, addAddressFlags, givenAddress, qosOption, wholeNumber } from '../arguments.ts';
import { Connection } from '../connection.ts';
import { stopSignal } from '../stop-signal.ts';

interface Flags extends AddressFlags {
  topic?: string[];
  verbose?: boolean;
  count?: number;
  timeout?: number;
  qos: 0 | 1 | 2;
}

const EXAMPLES = `
Without --host or --port it uses the broker on this host, else one that it finds on the LAN.
In a filter, + stands for one level and a final # for any number of them.

Examples:
  skerry sub -v "plant/#"
  skerry sub -h 192.168.1.10 -t "plant/+/state" --count 1 --timeout 10`;

export function define(command: Command): void {
  command
    .description('Subscribe, and print each message on a line of its own until Ctrl-C.')
    .argument('[filters...]', 'the topic filters')
    .option('-t, --topic <FILTER>', 'a filter, in place of an argument; may be repeated', append)
    .option('-v, --verbose', 'print the topic before each message')
    .option('-C, --count <N>', 'end after this many messages', wholeNumber(1, 1_000_000_000))
    .option('-W, --timeout <SECONDS>', 'end after this time; an error if --count is not reached', wholeNumber(1, 1e6))
    .addOption(qosOption());
  addAddressFlags(command, `the MQTT port (default: ${MQTT_PORT})`).addHelpText('after', EXAMPLES).action(subscribe);
}

function append(filter: string, earlier: string[] = []): string[] {
  return [...earlier, filter];
}

async function subscribe(words: string[], flags: Flags): Promise<void> {
  const filters = [...words, ...(flags.topic ?? [])];
  checkFilters(filters);
  const connection = await Connection.open(givenAddress(flags, MQTT_PORT));
  // Messages may follow the SUBACK in the same read, so printing starts before subscribing.
  const printed = printMessages(connection, flags);
  const subscribed = connection.subscribe(filters, flags.qos).then(() => {
    console.error(`subscribed to ${filters.join(', ')} at ${connection.address}`);
    return printed;
  });
  await connection.whileOpen(Promise.race([printed, subscribed]));
  await connection.close();
}

function checkFilters(filters: string[]): void {
  if (filters.length === 0) throw new SetupError('there is no filter: give one, or "#" in quotes for every topic');
  const wrong = filters.find((filter) => filter === '' || !validateTopic(filter));
  if (wrong !== undefined) {
    throw new SetupError(`"${wrong}" is not a topic filter: give + and # a whole level each, and # only the last`);
  }
}

/** Ends at the count, at the timeout, on a signal, or when nobody reads the output any more. */
function printMessages(connection: Connection, { verbose, count, timeout }: Flags): Promise<void> {
  return new Promise((resolve, reject) => {
    let received = 0;
    connection.client.on('message', (topic, payload) => {
      if (received === count) return;
      process.stdout.write(Buffer.concat([Buffer.from(verbose ? `${topic} ` : ''), payload, Buffer.from('\n')]));
      if (++received === count) resolve();
    });
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') resolve();
      else reject(new SetupError(`cannot write the messages (${error.code}): check where the output goes`));
    });
    stopSignal().addEventListener('abort', () => resolve());
    if (timeout === undefined) return;
    setTimeout(() => {
      if (count === undefined) resolve();
      else
        reject(
          new SetupError(`${received} of ${count} messages came in ${timeout} s: check the filter, or wait longer`),
        );
    }, timeout * 1000).unref();
  });
}
