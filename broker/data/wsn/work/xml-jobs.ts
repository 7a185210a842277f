import { parentPort, workerData } from 'node:worker_threads';
import { elementOf, type Payload, type PayloadElement } from '../../../../topics/documents/index.ts';
import { readRequest } from '../soap/request.ts';

// This is also the program of the thread that `XmlWorker` starts.

/** More than fit into 16 MiB. */
const MAX_PAYLOAD_NODES = 5_000_000;

export const XML_THREAD = 'skerry xml';

/** The work whose cost grows with the size of a document. Each takes and gives plain data. */
export const JOBS = {
  readRequest,
  elementOf: (bytes: Uint8Array, about: Omit<Payload, 'bytes'>): PayloadElement =>
    elementOf({ ...about, bytes: asBuffer(bytes) }, MAX_PAYLOAD_NODES),
};

/** A Buffer that has come from another thread has lost its class. */
export function asBuffer({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

if (workerData === XML_THREAD) {
  parentPort?.on('message', ([name, input]: [keyof typeof JOBS, never]) => {
    parentPort?.postMessage(Reflect.apply(JOBS[name], undefined, input));
  });
}
