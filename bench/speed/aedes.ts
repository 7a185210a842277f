// An aedes broker, on the port that the first argument gives.
import { createServer } from 'node:net';
import { Aedes } from 'aedes';

const broker = await Aedes.createBroker({ concurrency: 10_000, queueLimit: 10_000 });
createServer({ noDelay: true }, broker.handle).listen(Number(process.argv[2]), '127.0.0.1', () => console.log('ready'));
