import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { isOrdered } from '../../topics/ordered.ts';
import { destinationOf, isService } from '../../topics/services.ts';
import { SetupError } from '../../wire/errors.ts';
import { qosOption } from '../arguments.ts';
import { Connection } from '../connection.ts';
import { splitLines } from '../lines.ts';
import { addTargetFlags, type TargetFlags } from '../target.ts';

interface Flags extends TargetFlags {
  topic?: string;
  message?: string;
  lines?: boolean;
  nullMessage?: boolean;
  retain?: boolean;
  qos: 0 | 1 | 2;
}

/** Longer than it takes to form a ring. */
const SILENT_MS = 2000;

const EXAMPLES = `
Without --host or --port it uses the broker on this host, else one that it finds on the LAN.
A login is never sent to one that was found on the LAN.

Examples:
  skerry pub plant/pump/state running
  skerry pub -h 192.168.1.10 -t plant/camera < picture.jpg
  skerry pub --retain plant/pump/mode automatic
  skerry pub -h mqtts://broker.example --cafile ca.pem -u pump plant/pump/state running
  skerry pub '$service/tickets' 'one, please'
  tail -f pump.log | skerry pub --lines plant/pump/log`;

export function define(command: Command): void {
  command
    .description('Publish a message. At QoS 1 it succeeds only once the broker has acknowledged it.')
    .argument('[topic]', 'the topic')
    .argument('[message]', 'the message (default: all of standard input)')
    .option('-t, --topic <TOPIC>', 'the topic, in place of the argument')
    .option('-m, --message <TEXT>', 'the message, in place of the argument')
    .option('-l, --lines', 'publish each line of standard input as a message')
    .option('-r, --retain', 'have the network keep it for later subscribers')
    .option('-n, --null-message', 'publish an empty message; with --retain, that deletes the retained one')
    .addOption(qosOption());
  addTargetFlags(command)
    .addHelpText('after', EXAMPLES)
    .action(() => publish(command.args, command.opts()));
}

async function publish(words: string[], flags: Flags): Promise<void> {
  const { topic, message } = readArguments(words, flags);
  const connection = await Connection.open(flags);
  const send = (payload: string | Buffer): Promise<void> => {
    const published = connection.publish(topic, payload, flags.qos, flags.retain);
    return isOrdered(topic) ? explainWait(published) : published;
  };
  if (flags.lines) await connection.whileOpen(sendLines(send));
  else await send(message ?? (await connection.whileOpen(buffer(process.stdin))));
  if (flags.qos === 0) await (isService(topic) ? connection.ping() : connection.flush());
  await connection.close();
}

async function explainWait(published: Promise<void>): Promise<void> {
  const text = 'waiting for a number ("skerry ring" says for whom); Ctrl-C does not take the message back';
  const timer = setTimeout(() => console.error(text), SILENT_MS);
  await published.finally(() => clearTimeout(timer));
}

async function sendLines(send: (line: Buffer) => Promise<void>): Promise<void> {
  for await (const line of splitLines(process.stdin)) await send(line);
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
  if (isService(topic) && !destinationOf(topic)) {
    throw new SetupError(
      `${topic} is not the address of a service: after $service/, give NAME, NAME/., NAME/*, NAME/CLUSTER or NAME/CLUSTER/INSTANCE`,
    );
  }
  if (flags.nullMessage) {
    if (message === undefined && !flags.lines) return { topic, message: '' };
    throw new SetupError('--null-message publishes an empty message: leave out either it or the other messages');
  }
  if (flags.lines && message !== undefined) {
    throw new SetupError('--lines reads its messages from standard input: leave out either --lines or the message');
  }
  if (!flags.lines && message === undefined && process.stdin.isTTY) {
    throw new SetupError('there is no message: give one after the topic, or pipe it in');
  }
  return { topic, message };
}
