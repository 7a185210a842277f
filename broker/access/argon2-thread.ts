import { parentPort, workerData } from 'node:worker_threads';
import { argon2id } from 'hash-wasm';

// The program of a thread that makes one hash for hashes.ts. The library would hold up the event loop.

parentPort?.postMessage(await argon2id({ ...workerData, outputType: 'binary' }));
