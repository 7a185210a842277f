import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { BrokerStatus } from '../broker/admin/status.ts';
import type { ManagerStatus } from '../manager/manager.ts';
import type { Endpoint } from '../wire/address.ts';

export const BROKER_HTTP_PORT = 7780;
const TIMEOUT_MS = 5000;

export type Status = BrokerStatus | ManagerStatus;

/** Asks the HTTP port of a broker or manager. The message of an error is its bare cause. */
export async function callApi(endpoint: Endpoint, method: string, path: string): Promise<object> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ ...endpoint, method, path, agent: false, signal }, resolve)
        .on('error', reject)
        .end();
    });
    return Object(await json(response));
  } catch (error) {
    if (signal.aborted) throw new Error(`no answer in ${TIMEOUT_MS / 1000} s`);
    throw new Error(
      error instanceof SyntaxError ? 'something else answers there' : (error as NodeJS.ErrnoException).code,
    );
  }
}

export async function fetchStatus(endpoint: Endpoint): Promise<Status> {
  const body = await callApi(endpoint, 'GET', '/api/status');
  if ('clusters' in body && ('members' in body || 'root' in body)) return body as Status;
  throw new Error('something else answers there');
}
