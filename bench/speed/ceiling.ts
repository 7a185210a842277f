// A relay that reads packets in place and does nothing else, on the port that the first argument gives. No broker in
// Node can be much faster, and what it reaches the load generator can deliver.
import { createServer, type Socket } from 'node:net';
import { endOfHeader, endOfPacket } from '../load/in-place.ts';

const [CONNECT, PUBLISH, PUBACK, SUBSCRIBE] = [1, 3, 4, 8];

/** By the first two levels of a topic, which in each load say whose messages these are. */
const audiences = new Map();

function audienceOf(buffer, topicAt) {
  const topic = buffer.toString('latin1', topicAt + 2, topicAt + 2 + buffer.readUInt16BE(topicAt));
  const key = topic.split('/', 2).join('/');
  if (!audiences.has(key)) audiences.set(key, []);
  return audiences.get(key);
}

function serve(socket) {
  let five = 0;
  let rest: Buffer | undefined;
  let audience: Socket[] | undefined;
  socket.on('error', () => {});
  socket.on('data', (bytes) => {
    const buffer = rest ? Buffer.concat([rest, bytes]) : bytes;
    const acknowledgements = [];
    let start = 0;
    for (let end = endOfPacket(buffer, 0); end > 0; start = end, end = endOfPacket(buffer, start)) {
      const at = endOfHeader(buffer, start);
      const type = buffer[start] >> 4;
      if (type === PUBLISH) {
        audience ??= audienceOf(buffer, at);
        const id = at + 2 + ((buffer[at] << 8) | buffer[at + 1]);
        if (buffer[start] & 6) acknowledgements.push(PUBACK << 4, 2, buffer[id], buffer[id + 1]);
      } else if (type === CONNECT) {
        five = Number(buffer[at + 6] === 5);
        socket.write(Buffer.of(0x20, 2 + five, 0, 0, 0).subarray(0, 4 + five));
      } else if (type === SUBSCRIBE) {
        audienceOf(buffer, at + 2 + five).push(socket);
        const qos = buffer[end - 1];
        socket.write(five ? Buffer.of(0x90, 4, 0, 1, 0, qos) : Buffer.of(0x90, 3, 0, 1, qos));
      }
    }
    rest = start < buffer.length ? buffer.subarray(start) : undefined;
    // A publisher sends nothing else, so all that it sent is passed on as it came.
    for (const subscriber of audience ?? []) subscriber.write(buffer.subarray(0, start));
    if (acknowledgements.length > 0) socket.write(Buffer.from(acknowledgements));
  });
}

createServer({ noDelay: true }, serve).listen(Number(process.argv[2]), '127.0.0.1', () => console.log('ready'));
