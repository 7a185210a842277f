import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { MQTT_PORT } from '../../client-jms-shim/find-broker.ts';
import { SetupError } from '../../wire/errors.ts';
import { type AddressFlags, addAddressFlags, givenAddress, qosOption } from '../arguments.ts';
import { Connection } from '../connection.ts';
import { splitLines } from '../lines.ts';

interface Flags extends AddressFlags {
  topic?: string;
  message?: string;
  lines?: boolean;
  qos: 0 | 1 | 2;
}

const EXAMPLES = `
Without --host or --port it uses the broker on this host, else one that it finds on the LAN.

Examples:
  skerry pub plant/pump/state running
  skerry pub -h 192.168.1.10 -t plant/camera < picture.jpg
  tail -f pump.log | skerry pub --lines plant/pump/log`;

export function define(command: Command): void {
  command
    .description('Publish a message. At QoS 1 it succeeds only once the broker has acknowledged it.')
    .argument('[topic]', 'the topic')
    .argument('[message]', 'the message (default: all of standard input)')
    .option('-t, --topic <TOPIC>', 'the topic, in place of the argument')
    .option('-m, --message <TEXT>', 'the message, in place of the argument')
    .option('-l, --lines', 'publish each line of standard input as a message')
    .addOption(qosOption());
  addAddressFlags(command, `the MQTT port (default: ${MQTT_PORT})`)
    .addHelpText('after', EXAMPLES)
    .action(() => publish(command.args, command.opts()));
}

async function publish(words: string[], flags: Flags): Promise<void> {
  const { topic, message } = readArguments(words, flags);
  const connection = await Connection.open(givenAddress(flags, MQTT_PORT));
  if (flags.lines) await connection.whileOpen(publishLines(connection, topic, flags.qos));
  else await connection.publish(topic, message ?? (await connection.whileOpen(buffer(process.stdin))), flags.qos);
  if (flags.qos === 0) await connection.flush();
  await connection.close();
}

async function publishLines(connection: Connection, topic: string, qos: 0 | 1 | 2): Promise<void> {
  for await (const line of splitLines(process.stdin)) {
    await connection.publish(topic, line, qos);
  }
}

function readArguments(words: string[], flags: Flags): { topic: string; message: string | undefined } {
  const rest = [...words];
  const topic = flags.topic ?? rest.shift();
  const message = flags.message ?? rest.shift();
  if (rest.length > 0) {
    throw new SetupError(
      `"${rest.join(' ')}" is left over: give one topic and one message, in quotes if it has spaces`,
    );
  }
  if (!topic) throw new SetupError('there is no topic: give one, as in "skerry pub plant/pump/state running"');
  if (/[+#]/.test(topic)) {
    throw new SetupError(`the topic ${topic} has a wildcard, which only a subscription may have: remove the + or #`);
  }
  if (flags.lines && message !== undefined) {
    throw new SetupError('--lines reads its messages from standard input: leave out either --lines or the message');
  }
  if (!flags.lines && message === undefined && process.stdin.isTTY) {
    throw new SetupError('there is no message: give one after the topic, or pipe it in');
  }
  return { topic, message };
}
