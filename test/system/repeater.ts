// `repeater.js OWN_ADDRESS OTHER_ADDRESS` runs inside a namespace. It repeats on the LAN what the keyless broker of
// its host multicasts on loopback: to the group, and to each UDP port of a broker on the other host.
import { createSocket } from 'node:dgram';

const GROUP = '239.255.77.77';
const GROUP_PORT = 7702;
const LINK_PORT = 7701;
const MOST_DATAGRAMS = 1000;

const [ownAddress, otherAddress] = process.argv.slice(2);
const lan = createSocket('udp4');
const loopback = createSocket({ type: 'udp4', reuseAddr: true });
let repeated = 0;

loopback.on('message', (datagram) => {
  lan.send(datagram, GROUP_PORT, GROUP);
  for (const port of [GROUP_PORT, LINK_PORT]) lan.send(datagram, port, otherAddress);
  console.log(`repeated ${++repeated}`);
  if (repeated === MOST_DATAGRAMS) process.exit();
});

lan.bind(0, ownAddress, () => {
  lan.setMulticastInterface(ownAddress);
  loopback.bind(GROUP_PORT, GROUP, () => {
    loopback.addMembership(GROUP, '127.0.0.1');
    console.log('listening');
  });
});
