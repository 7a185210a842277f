import { parentPort, workerData } from 'node:worker_threads';
import { argon2id } from 'hash-wasm';

parentPort?.postMessage(await argon2id({ ...workerData, outputType: 'binary' }));
