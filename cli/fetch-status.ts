import { get, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import type { BrokerStatus } from '../broker/admin/status.ts';
import type { ManagerStatus } from '../manager/manager.ts';
import type { Endpoint } from '../wire/address.ts';

const TIMEOUT_MS = 5000;

export type Status = BrokerStatus | ManagerStatus;

/** Asks the HTTP port of a broker or manager. The message of an error is its bare cause. */
export async function fetchStatus(endpoint: Endpoint): Promise<Status> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  let body: unknown;
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get({ ...endpoint, path: '/api/status', agent: false, signal }, resolve).on('error', reject);
    });
    body = await json(response);
  } catch (error) {
    if (signal.aborted) throw new Error(`no answer in ${TIMEOUT_MS / 1000} s`);
    if (!(error instanceof SyntaxError)) throw new Error((error as NodeJS.ErrnoException).code);
  }
  if (body instanceof Object && 'clusters' in body && ('members' in body || 'root' in body)) return body as Status;
  throw new Error('something else answers there');
}
