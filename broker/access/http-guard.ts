import type { IncomingMessage } from 'node:http';
import { isLoopback, plainAddress } from '../../wire/address.ts';
import { Refusal } from '../../wire/http-api.ts';
import type { Access } from './access.ts';
import { EVERYTHING } from './client-permit.ts';
import type { OperatorToken } from './operator.ts';
import type { Credentials, Denial, Login, Permit } from './permit.ts';

/** Who has made an HTTP request. */
export interface Caller {
  anonymous: boolean;
  /** Null for an anonymous caller, and for the operator. */
  user: string | null;
  /** The operator, or an administrator by the users as they are now. */
  isAdmin(): boolean;
  onThisHost: boolean;
  permit: Permit;
}

type Secret = Pick<Credentials, 'username' | 'password'>;

/** The first step of every request. What the caller may then do is up to the page. */
export class HttpGuard {
  constructor(
    private readonly operator: OperatorToken,
    /** The port is bound to loopback. */
    private readonly local: boolean,
  ) {}

  /** `enclosed` is a login in the request's body. It counts if there is none in its headers. */
  async identify(access: Access, request: IncomingMessage, enclosed?: Secret): Promise<Caller> {
    const { remoteAddress = '', localAddress } = request.socket;
    const address = plainAddress(remoteAddress);
    const onThisHost = isLoopback(address) || remoteAddress === localAddress;
    const [scheme = '', secret = ''] = (request.headers.authorization ?? '').split(/ +/);
    if (scheme.toLowerCase() === 'bearer') {
      if (this.operator.matches(secret))
        return { anonymous: false, user: null, isAdmin: () => true, onThisHost, permit: EVERYTHING };
      throw this.#refusal(401, onThisHost, "that is not the token of this broker's present run");
    }
    const visitor = { address, local: this.local };
    const given = scheme.toLowerCase() === 'basic' ? basicCredentials(secret) : enclosed;
    const outcome = given ? await login(access, request, { ...visitor, ...given }) : access.loginAnonymously(visitor);
    switch (outcome) {
      case 'bad-credentials':
        throw this.#refusal(401, onThisHost, 'wrong user name or password');
      case 'not-authorized':
        throw this.#refusal(401, onThisHost, 'this needs a login');
      case 'too-many-attempts':
        throw new Refusal(429, 'too many wrong passwords: try again in a minute', { 'retry-after': '60' });
      case 'busy':
        throw new Refusal(503, 'too many passwords are waiting to be checked: try again', { 'retry-after': '5' });
    }
    const { user } = outcome;
    const isAdmin = (): boolean => user !== null && access.stands(outcome) && access.roster.user(user)?.admin === true;
    return { anonymous: user === null, user, isAdmin, onThisHost, permit: access.permit(user, '') };
  }

  /** For a caller who is let in, but lacks a right. An anonymous one is asked to log in. */
  forbid({ anonymous, onThisHost }: Caller, message: string): Refusal {
    return this.#refusal(anonymous ? 401 : 403, onThisHost, message);
  }

  /** For a login that is of no use. */
  challenge(message: string): Refusal {
    return this.#refusal(401, false, message);
  }

  /** A program on this host is told where the token is, so the operator's commands need only the port. */
  #refusal(code: number, onThisHost: boolean, message: string): Refusal {
    if (onThisHost) this.operator.write();
    const challenge = code === 401 ? { 'www-authenticate': 'Basic realm="Skerry", charset="UTF-8"' } : {};
    return new Refusal(code, message, challenge, onThisHost ? { tokenFile: this.operator.file } : {});
  }
}

function basicCredentials(encoded: string): Secret {
  const bytes = Buffer.from(encoded, 'base64');
  const colon = bytes.indexOf(':');
  if (colon === -1) return { username: bytes.toString() };
  return { username: bytes.toString('utf8', 0, colon), password: bytes.subarray(colon + 1) };
}

/** It is withdrawn with the socket: the request itself closes as soon as its body has been read. */
function login(access: Access, { socket }: IncomingMessage, credentials: Credentials): Promise<Login | Denial> {
  return new Promise((resolve) => {
    const settle = (outcome: Login | Denial): void => {
      socket.off('close', leave);
      resolve(outcome);
    };
    const leave = (): void => {
      withdraw?.();
      resolve('busy');
    };
    socket.once('close', leave);
    const withdraw = access.login(credentials, settle);
  });
}
