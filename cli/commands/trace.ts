import { type Command, InvalidArgumentError } from 'commander';
import type { TraceView } from '../../broker/admin/observer.ts';
import { SetupError } from '../../wire/errors.ts';
import { callApi, explainSilence, fetchBrokerStatus } from '../api.ts';
import { addBrokerFlags, type BrokerFlags, brokerAt } from '../broker-flags.ts';
import { printableLines } from '../output/printable.ts';
import { formatTrace } from '../output/trace.ts';

const LONGEST_TIMEOUT_S = 25;

const EXAMPLES = `
The probe takes the way of a QoS 1 message, and no subscriber receives it.
The exit status is 1 if a message would stop anywhere.

Examples:
  skerry trace plant/pump/state
  skerry trace plant/pump/state --timeout 20 --json`;

interface Flags extends BrokerFlags {
  timeout: number;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .description("Send a probe along a topic's fan-out tree, and show each hop, or where and why it stopped.")
    .argument('<topic>', 'as it would be published')
    .option('--timeout <seconds>', 'how long to wait for the hops', parseTimeout, 5)
    .option('--json', 'print the result as JSON');
  addBrokerFlags(command, 'the HTTP port of the broker that it starts from')
    .addHelpText('after', EXAMPLES)
    .action(async (topic: string, flags: Flags) => {
      const broker = await brokerAt(flags);
      await fetchBrokerStatus(broker, 'no message passes through');
      const asked = callApi(broker, 'POST', '/api/trace', { topic, timeoutS: flags.timeout });
      const answer = await asked.catch((error) => explainSilence(broker, error));
      if ('error' in answer) throw new SetupError(String(answer.error));
      const trace = answer as TraceView;
      console.log(flags.json ? printableLines(JSON.stringify(trace, null, 2)) : formatTrace(trace));
      if (trace.stops.length > 0) process.exitCode = 1;
    });
}

function parseTimeout(text: string): number {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= LONGEST_TIMEOUT_S) return seconds;
  throw new InvalidArgumentError(`Give a number of seconds, up to ${LONGEST_TIMEOUT_S}.`);
}
