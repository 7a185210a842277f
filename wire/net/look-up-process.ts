// The program that look-ups.ts starts.
import { lookup } from 'node:dns';
import type { Answer } from './look-ups.ts';

process.on('message', (name: string) =>
  lookup(name, { all: true }, (error, found) => {
    const addresses = found?.map(({ address }) => address) ?? [];
    process.send?.({ name, addresses, failure: error?.code } satisfies Answer, undefined, undefined, () => {});
  }),
);

// Even `process.exit` would wait for the look-ups that hang.
const end = (): boolean => process.kill(process.pid, 'SIGKILL');
if (process.connected) process.on('disconnect', end);
else end();
