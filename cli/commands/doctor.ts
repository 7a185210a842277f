import { Command } from 'commander';
import { BROKER_HTTP_PORT } from '../api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from '../arguments.ts';
import { examine } from '../doctor/examine.ts';
import { readPatients } from '../doctor/patients.ts';
import { formatReport } from '../output/doctor.ts';
import { printableLines } from '../output/printable.ts';
import { addFlags } from '../settings/flags.ts';
import { brokerSchema } from '../settings/schemas.ts';
import { authorizationOf, loginOption } from '../users/secrets.ts';

const EXAMPLES = `
A broker that runs on this host checks itself. If none does, give its settings as to "skerry broker": by --config, by
any of its flags, or by SKERRY_ variables. The exit code is 1 if there is a fault.

Examples:
  skerry doctor
  skerry doctor --config broker.toml
  skerry doctor --cluster harbour --key-file skerry.key --manager 192.168.1.10:7700`;

type Flags = AddressFlags & { json?: boolean; login?: string } & Record<string, unknown>;

export function define(command: Command): void {
  command
    .description('Check the interface, multicast, the key, the manager, links, clocks and disks, and give the cures.')
    .option('--json', 'print the findings as JSON');
  addAddressFlags(command, `the HTTP port of a running broker or manager (default: ${BROKER_HTTP_PORT})`);
  const broker = new Command();
  addFlags(broker, brokerSchema);
  for (const option of broker.options) command.addOption(option.hideHelp(option.long !== '--config'));
  command
    .addOption(loginOption())
    .addHelpText('after', EXAMPLES)
    .action(async ({ host, port, login, json, ...settings }: Flags) => {
      const given = givenAddress({ host, port }, BROKER_HTTP_PORT);
      const report = await examine(readPatients(settings, process.env), given, await authorizationOf(login));
      console.log(
        json ? printableLines(JSON.stringify(report, null, 2)) : formatReport(report, process.stdout.columns),
      );
      if (!report.ok) process.exitCode = 1;
    });
}
