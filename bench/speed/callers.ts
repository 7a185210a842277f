// Ways to call a process that echoes. Each gives `call(count)`, and calls `answered(count)` as the replies come.
import packets from 'mqtt-packet';
import { connect } from '../../client-jms-shim/index.ts';
import { LoadClient } from '../load/client.ts';

const PAYLOAD = Buffer.alloc(64, 'x');

/** As an application does it. */
export async function library(scope, { from, to }, qos, answered, failed) {
  const open = async (port) => {
    const connection = await connect({ address: `127.0.0.1:${port}`, onError: failed });
    scope.teardown(() => connection.close());
    return connection;
  };
  const options = { persistent: qos > 0 };
  await (await open(to)).login('echo', (request) => request.reply(request.bytes, options));
  const caller = await (await open(from)).login('caller', failed);
  const check = (reply) => (PAYLOAD.equals(reply.bytes) ? answered(1) : failed(new Error('a reply is no echo')));
  return (count) => {
    for (let left = count; left > 0; left--) caller.request('echo', PAYLOAD, options).then(check, failed);
  };
}

/** With clients that cost next to nothing, which shows the brokers' part. */
export const bareServices = (...details) => bare(['$service/echo', '$service/caller'], '/a/caller', ...details);
export const bareTopics = (...details) => bare(['echo', 'caller'], '', ...details);

async function bare([requests, replies], replySuffix, scope, { from, to }, qos, answered, failed) {
  const open = async (port, clientId, filter, onBatch) => {
    const client = await LoadClient.connect(scope, port, { protocolVersion: 5, clientId });
    await client.subscribe([filter], qos);
    let count = 0;
    client.onMessage = (buffer, start, end) => {
      if (PAYLOAD.compare(buffer, start, end) === 0) count++;
      else failed(new Error(`${clientId} got ${buffer.toString('utf8', start, end)}`));
    };
    client.onRead = () => {
      if (count > 0) onBatch(count);
      count = 0;
    };
    return client;
  };
  const responder = await open(to, 'echo', requests, (count) => reply(count));
  const reply = publisher(responder, replies + replySuffix, qos);
  return publisher(await open(from, 'caller', replies, answered), requests, qos);
}

function publisher({ socket }, topic, qos) {
  const packet = packets.generate(
    { cmd: 'publish', topic, payload: PAYLOAD, qos, messageId: 1 },
    { protocolVersion: 5 },
  );
  // The length of the properties is between the two.
  const idOffset = packet.length - PAYLOAD.length - 3;
  let packetId = 0;
  return (count) => {
    const bytes = Buffer.allocUnsafe(count * packet.length).fill(packet);
    for (let at = idOffset; qos > 0 && at < bytes.length; at += packet.length)
      bytes.writeUInt16BE((packetId++ % 65_535) + 1, at);
    socket.write(bytes);
  };
}
