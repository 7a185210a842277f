import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { Option } from 'commander';
import { SetupError } from '../../wire/errors.ts';
import { splitLines } from '../lines.ts';

const MAX_PASSWORD_BYTES = 65_535;

let lines: AsyncGenerator<Buffer> | undefined;

export function loginOption(): Option {
  return new Option('--login <NAME[:PASSWORD]>', "log in as this user; not needed by the broker's own account");
}

/** The Authorization header for `--login`. */
export async function authorizationOf(login: string | undefined): Promise<string | undefined> {
  if (login === undefined) return undefined;
  const rest = login.includes(':') ? [] : [Buffer.from(':'), await readSecret(`password of ${login}: `)];
  return `Basic ${Buffer.concat([Buffer.from(login), ...rest]).toString('base64')}`;
}

export async function newPassword(name: string, given: string | undefined): Promise<Buffer> {
  const password = given === undefined ? await readSecret(`new password of ${name}: `) : Buffer.from(given);
  if (password.length === 0) {
    throw new SetupError('the password is empty: give one, or pass --no-password for a user with a certificate');
  }
  if (password.length > MAX_PASSWORD_BYTES) {
    throw new SetupError(`the password is longer than the ${MAX_PASSWORD_BYTES} bytes that MQTT carries: shorten it`);
  }
  if (given === undefined && process.stdin.isTTY && !password.equals(await readSecret('again: '))) {
    throw new SetupError('the two passwords differ: try again');
  }
  return password;
}

/** From a terminal without echo, or else the next line of standard input. */
async function readSecret(prompt: string): Promise<Buffer> {
  if (process.stdin.isTTY) return Buffer.from(await askQuietly(prompt));
  lines ??= splitLines(process.stdin);
  // A pipe that stays open must not keep the command from ending.
  process.stdin.ref?.();
  const { value = Buffer.alloc(0) } = await lines.next();
  process.stdin.unref?.();
  return value;
}

function askQuietly(prompt: string): Promise<string> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true });
  process.stderr.write(prompt);
  return new Promise<string>((resolve, reject) => {
    terminal
      .on('line', resolve)
      .on('close', () => reject(new SetupError('no password was given: nothing has changed')));
  }).finally(() => {
    terminal.close();
    process.stderr.write('\n');
  });
}
