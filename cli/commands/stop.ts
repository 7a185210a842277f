import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, type Command } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { type Program, passFile, readPass } from '../../wire/http/operator.ts';
import { formatEndpoint } from '../../wire/net/address.ts';
import { type Answer, type Api, exchange, operatorAfter } from '../api.ts';
import { type AddressFlags, addAddressFlags, givenAddress } from '../arguments.ts';
import { httpEndpointOf } from '../settings/http-endpoint.ts';
import { ownerOf } from '../settings/owner.ts';
import { configFileOf, readSettings } from '../settings/read.ts';
import { SCHEMAS } from '../settings/schemas.ts';

const POLL_MS = 10;
const POLLS = 200;

const EXAMPLES = `
It does as on SIGTERM: a broker closes its clients and hands its cluster over. The command returns when that is done.
Run it on the same host, as an account that can read the data directory.

Examples:
  skerry stop
  skerry stop manager
  skerry stop --config broker.toml`;

interface Flags extends AddressFlags {
  data?: string;
  config?: string;
}

export function define(command: Command): void {
  addAddressFlags(command, 'its HTTP port', 'its HTTP address, if that is not loopback')
    .description('Stop the broker or the manager on this host.')
    .addArgument(
      new Argument('[PROGRAM]', 'which one (the broker, or whichever has --port or --config)').choices([
        'broker',
        'manager',
      ]),
    )
    .option('--data <DIR>', 'its data directory, in place of its port')
    .option('--config <FILE>', 'its TOML file, which names that directory')
    .addHelpText('after', EXAMPLES)
    .action(async (named: Program | undefined, flags: Flags) => {
      const program = named ?? impliedBy(flags);
      const { stopped, pid } = await stop(locate(program ?? 'broker', flags), program);
      // All is closed by now. The wait has a limit, as the id may be of another container, or await its parent.
      for (let polls = 0; polls < POLLS && exists(pid); polls++) await sleep(POLL_MS);
      console.log(`the ${stopped} has stopped`);
    });
}

/** A port is stopped whoever has it. */
function impliedBy({ host, port, config }: Flags): Program | undefined {
  if (host !== undefined || port !== undefined) return undefined;
  const file = configFileOf({ config }, process.env);
  const owner = file === undefined ? 'broker' : ownerOf(file);
  if (owner) return owner;
  throw new SetupError(
    `${file} does not show whose settings it has: say "skerry stop broker" or "skerry stop manager"`,
  );
}

function locate(program: Program, flags: Flags): Api {
  const { data, config } = flags;
  const schema = SCHEMAS[program];
  const given = givenAddress(flags, schema.shape.httpPort.parse(undefined));
  if (given && (data ?? config) !== undefined) {
    throw new SetupError(`--host and --port name a ${program}, and so do --data and --config: give one kind`);
  }
  if (given) return given;

  const settings = readSettings(schema, { data, config }, process.env);
  const byDirectory = data ?? configFileOf({ config }, process.env) ?? process.env.SKERRY_DATA;
  if (!byDirectory && settings.httpPort !== 0) return httpEndpointOf(program, settings);
  const file = passFile(settings.data, program);
  const pass = readPass(file);
  if (pass) return { ...pass, authorization: `Bearer ${pass.token}` };
  throw new SetupError(
    `no ${program} runs in ${settings.data}, or this account cannot read ${file}: use the ${program}'s account, or pass its HTTP port as --port`,
  );
}

async function stop(api: Api, program: Program | undefined): Promise<{ stopped: string; pid: number }> {
  const what = `${program ?? 'broker or manager'} at ${formatEndpoint(api)}`;
  const path = program ? `/api/stop?program=${program}` : '/api/stop';
  const answer: Answer = await exchange(api, 'POST', path, {}).catch(({ message }: Error) => {
    throw new SetupError(
      message === 'ECONNREFUSED'
        ? `there is no ${what}: if one runs on this host, pass its --config, or its HTTP port as --port`
        : `the ${what} did not say that it has stopped (${message}): see its log, and check --port`,
    );
  });
  const { code, body } = answer;
  if ('stopped' in body && 'pid' in body) return { stopped: String(body.stopped), pid: Number(body.pid) };
  if (code !== 401) throw new SetupError(`cannot stop the ${what}: ${'error' in body ? body.error : 'check --port'}`);
  if (api.authorization)
    throw new SetupError(`the token is not that of the ${what}, so its own has ended: check --data`);

  const operator = await operatorAfter(api, answer);
  if (operator) return stop(operator, program);
  const cure = 'tokenFile' in body ? `as an account that can read ${body.tokenFile}` : 'on its host';
  throw new SetupError(`only its operator may stop the ${what}: run this ${cure}`);
}

function exists(pid: number): boolean {
  try {
    // Signal 0 is only a question, on Windows too.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
