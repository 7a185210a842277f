// The library, in the test's process, as a client of a broker on any host of a lab.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { connect } from '../../client-jms-shim/index.ts';
import { ignore } from '../../wire/ignore.ts';
import { LOOPBACK } from '../../wire/net/address.ts';

/** The library dials for itself, so it is given a port on this machine's loopback that leads to the broker's. */
export async function connectLibrary(t, { name, host, mqttPort }) {
  const server = createServer({ noDelay: true }, async (near) => {
    near.on('error', ignore);
    const far = await host.dial(mqttPort).catch(ignore);
    if (far) pipeline(near, far.setNoDelay(true), near, ignore);
    else near.destroy();
  }).listen(0, LOOPBACK);
  t.teardown(() => server.close());
  await once(server, 'listening');
  const onError = (error) => t.log(`a client of ${name}: ${error.message}`);
  // The addresses that the broker names for failover mean nothing outside the lab.
  const connection = await connect({ address: `${LOOPBACK}:${server.address().port}`, failover: false, onError });
  t.teardown(() => connection.close());
  return connection;
}
