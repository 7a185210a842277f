import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { BrokerStatus } from '../broker/admin/status.ts';
import type { ManagerStatus } from '../manager/manager.ts';
import { SetupError } from '../wire/errors.ts';
import { STARTING } from '../wire/http/api.ts';
import { type Endpoint, formatEndpoint } from '../wire/net/address.ts';
import { EACH_ADDRESS } from '../wire/net/client-dialling.ts';

export const BROKER_HTTP_PORT = 7780;
const TIMEOUT_MS = 5000;
/** A change waits for the disk. */
const CHANGE_TIMEOUT_MS = 60_000;

export type Status = BrokerStatus | ManagerStatus;

export interface Api extends Endpoint {
  /** The Authorization header. */
  authorization?: string;
}

export interface Answer {
  code: number;
  body: object;
  from: string;
}

/**
 * Asks the HTTP port of a broker or manager, as its operator if it wants a login and was given none.
 * A refused login is a SetupError. The message of any other error is its bare cause.
 */
export async function callApi(api: Api, method: string, path: string, sent?: object): Promise<object> {
  const answer = await exchange(api, method, path, sent);
  const { code, body } = answer;
  if (![401, 403, 429].includes(code) || !('error' in body)) return body;
  const refused = `${formatEndpoint(api)} refuses (${body.error})`;
  if (api.authorization !== undefined || code !== 401) throw new SetupError(`${refused}: check --login`);
  if (!('tokenFile' in body)) throw new SetupError(`${refused}: pass --login, or run this on the broker's host`);

  const operator = await operatorAfter(api, answer);
  if (operator) return callApi(operator, method, path, sent);
  throw new SetupError(`${refused}: pass --login, or run this as an account that can read ${body.tokenFile}`);
}

/** The same port with the operator's token, if its refusal names a file that this account can read. */
export async function operatorAfter(api: Api, { body, from }: Answer): Promise<Api | undefined> {
  if (!('tokenFile' in body)) return undefined;
  const { readPass } = await import('../wire/http/operator.ts');
  const pass = readPass(String(body.tokenFile));
  // Whatever listens there could name the file of another broker, so a token goes only to where its own file says.
  if (!pass || pass.port !== api.port || ![pass.host, pass.otherHost ?? pass.host].includes(from)) return undefined;
  return { ...pass, authorization: `Bearer ${pass.token}` };
}

export async function exchange(
  { host, port, authorization }: Api,
  method: string,
  path: string,
  sent?: object,
): Promise<Answer> {
  // Node would take port 80 for it.
  if (port === 0) throw new Error('that stands for any free port');
  const timeoutMs = sent ? CHANGE_TIMEOUT_MS : TIMEOUT_MS;
  const signal = AbortSignal.timeout(timeoutMs);
  // Without keep-alive the broker closes as it refuses, and a large body that is still being sent would fail first.
  const headers = {
    connection: 'keep-alive',
    ...(authorization && { authorization }),
    ...(sent && { 'content-type': 'application/json' }),
  };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ ...EACH_ADDRESS, host, port, method, path, headers, agent: false, signal }, resolve)
        .on('error', reject)
        .end(sent && JSON.stringify(sent));
    });
    const from = response.socket.remoteAddress ?? '';
    return { code: response.statusCode ?? 0, body: Object(await json(response)), from };
  } catch (error) {
    if (signal.aborted) throw new Error(`no answer in ${timeoutMs / 1000} s`);
    throw new Error(
      error instanceof SyntaxError ? 'something else answers there' : (error as NodeJS.ErrnoException).code,
    );
  }
}

export async function fetchStatus(api: Api, query = ''): Promise<Status> {
  const body = await callApi(api, 'GET', `/api/status${query}`);
  if ('clusters' in body && ('members' in body || 'root' in body)) return body as Status;
  throw new Error(Reflect.get(body, 'error') === STARTING ? STARTING : 'something else answers there');
}

/** `lack` says why a manager will not do, as in "holds no messages". */
export async function fetchBrokerStatus(broker: Api, lack: string): Promise<BrokerStatus> {
  const status = await fetchStatus(broker).catch((error) => explainSilence(broker, error));
  if ('members' in status) return status;
  throw new SetupError(
    `${formatEndpoint(broker)} is a manager, which ${lack}: run this on the host of any broker, with that broker's HTTP port as --port`,
  );
}

/** Has a broker do something, and gives this field of its answer. */
export async function instruct(broker: Api, path: string, field: string): Promise<unknown> {
  const answer = await callApi(broker, 'POST', path).catch((error) => explainSilence(broker, error));
  if (field in answer) return Reflect.get(answer, field);
  if ('error' in answer) throw new SetupError(String(answer.error));
  return explainSilence(broker, new Error('something else answers there'));
}

/** For the `catch` of a call to a broker. */
export function explainSilence(broker: Endpoint, error: Error): never {
  if (error instanceof SetupError) throw error;
  throw new SetupError(
    `no broker answers at ${formatEndpoint(broker)} (${error.message}): start one, or pass its --config, or its HTTP port as --port`,
  );
}
