import { bytes } from '../notation.ts';
import { conforms } from '../suite.ts';

// In each of these, LEVEL is the protocol level and ID the client id. The byte behind the level holds the flags:
// 80 user name, 40 password, 20 will retain, 18 will QoS, 04 will, 02 clean, 01 reserved.
const connect = (rest) => `10 ("MQTT" LEVEL ${rest})`;
const withProperties = (properties) => connect(`02 0000 {${properties}} ID`);
const withWill = (will) => connect(`06 0000 {} ID ${will}`);

const FAULTS = [
  ['PINGREQ in its place', 'c0 00', { v311: '3.1.0-1', v5: '3.1.0-1' }],
  ['PUBLISH in its place', '30 ("x" {})', { v311: '3.1.0-1', v5: '3.1.0-1' }],
  ['flags in the fixed header', '11 ("MQTT" LEVEL 02 0000 {} ID)', { v311: '2.2.2-2', v5: '2.1.3-1' }],
  ['no body', '10 ()', { v311: '3.1.4-1', v5: '3.1.4-1' }],
  ['another protocol name', '10 ("MQTX" LEVEL 02 0000 {} ID)', { v311: '3.1.2-1', v5: '3.1.2-1' }],
  ['the reserved flag', connect('03 0000 {} ID'), { v311: '3.1.2-3', v5: '3.1.2-3' }],
  ['half a keep-alive', connect('02 00'), { v311: '3.1.4-1', v5: '3.1.4-1' }],
  ['no client id', connect('02 0000 {}'), { v311: '3.1.3-3', v5: '3.1.3-3' }],
  ['a client id longer than the packet', connect('02 0000 {} 0009 78'), { v311: '3.1.4-1', v5: '3.1.4-1' }],
  ['a client id that is not UTF-8', connect('02 0000 {} <c328>'), { v311: '3.1.3-4', v5: '3.1.3-4' }],
  ['a null in the client id', connect('02 0000 {} <7800>'), { v311: '1.5.3-2', v5: '1.5.4-2' }],

  ['a will QoS and no will', connect('0a 0000 {} ID'), { v311: '3.1.2-11 3.1.2-13', v5: '3.1.2-11' }],
  ['will retain and no will', connect('22 0000 {} ID'), { v311: '3.1.2-11 3.1.2-15', v5: '3.1.2-13' }],
  ['a will of QoS 3', connect('1e 0000 {} ID {} "x" ""'), { v311: '3.1.2-14', v5: '3.1.2-12' }],
  ['the will flag and no will', withWill(''), { v311: '3.1.2-9', v5: '3.1.2-9' }],
  ['a will without a payload', withWill('{} "x"'), { v311: '3.1.2-9', v5: '3.1.2-9' }],
  ['an empty will topic', withWill('{} "" ""'), { v311: '4.7.3-1', v5: '4.7.3-1' }],
  ['a wildcard in the will topic', withWill('{} "x/+" ""'), { v311: '4.7.1-1', v5: '4.7.0-1' }],
  ['a will topic that is not UTF-8', withWill('{} <ff> ""'), { v311: '3.1.3-10', v5: '3.1.3-11' }],
  ['a null in the will topic', withWill('{} <7800> ""'), { v311: '4.7.3-2', v5: '4.7.3-2' }],

  ['the user name flag and no name', connect('82 0000 {} ID'), { v311: '3.1.2-19', v5: '3.1.2-17' }],
  ['a user name and no flag', connect('02 0000 {} ID "user"'), { v311: '3.1.2-18', v5: '3.1.2-16' }],
  ['the password flag and no password', connect('c2 0000 {} ID "user"'), { v311: '3.1.2-21', v5: '3.1.2-19' }],
  ['a password and no flag', connect('82 0000 {} ID "user" "word"'), { v311: '3.1.2-20', v5: '3.1.2-18' }],
  ['a password and no user name', connect('42 0000 ID "word"'), { v311: '3.1.2-22' }],
  ['a user name that is not UTF-8', connect('82 0000 {} ID <ff>'), { v311: '3.1.3-11', v5: '3.1.3-12' }],
  ['a null in the user name', connect('82 0000 {} ID <7800>'), { v311: '1.5.3-2', v5: '1.5.4-2' }],

  ['properties longer than the packet', connect('02 0000 7f ID'), { v5: '3.1.4-1' }],
  ['a property longer than the list', connect('02 0000 02 21 0001 ID'), { v5: '3.1.4-1' }],
  ['an unknown property', withProperties('7f 00'), { v5: '2.2.2.2' }],
  ['a property of PUBLISH', withProperties('23 0001'), { v5: '2.2.2.2' }],
  ['Session Expiry Interval twice', withProperties('11 00000001 11 00000001'), { v5: '3.1.2.11.2' }],
  ['Session Expiry Interval twice, first as 0', withProperties('11 00000000 11 00000001'), { v5: '3.1.2.11.2' }],
  ['Receive Maximum 0', withProperties('21 0000'), { v5: '3.1.2.11.3' }],
  ['Receive Maximum twice', withProperties('21 0001 21 0001'), { v5: '3.1.2.11.3' }],
  ['Maximum Packet Size 0', withProperties('27 00000000'), { v5: '3.1.2.11.4' }],
  ['Topic Alias Maximum twice', withProperties('22 0001 22 0001'), { v5: '3.1.2.11.5' }],
  ['Request Response Information 2', withProperties('19 02'), { v5: '3.1.2.11.6' }],
  ['Request Problem Information 2', withProperties('17 02'), { v5: '3.1.2.11.7' }],
  ['a user property that is not UTF-8', withProperties('26 "a" <ff>'), { v5: '1.5.7-1' }],
  ['Authentication Data and no method', withProperties('16 <00>'), { v5: '3.1.2.11.10' }],

  ['a property of CONNECT in the will', withWill('{11 00000001} "x" ""'), { v5: '2.2.2.2' }],
  ['a topic alias in the will', withWill('{23 0001} "x" ""'), { v5: '2.2.2.2' }],
  ['Will Delay Interval twice', withWill('{18 00000001 18 00000001} "x" ""'), { v5: '3.1.3.2.2' }],
  ["a will's Content Type twice", withWill('{03 "a" 03 "a"} "x" ""'), { v5: '3.1.3.2.5' }],
  ["a will's Content Type that is not UTF-8", withWill('{03 <ff>} "x" ""'), { v5: '1.5.4-1' }],
  ["a wildcard in a will's Response Topic", withWill('{08 "#"} "x" ""'), { v5: '3.3.2-14' }],
];

for (const [fault, notation, citations] of FAULTS) {
  conforms(`a CONNECT with ${fault} closes the connection`, citations, async (t, { dial, version }) => {
    const client = await dial('client');
    client.send(bytes(notation.replace('LEVEL', `0${version}`).replace('ID', `"${client.clientId}"`), version));
    const answer = await client.farewell();
    // 3.1.1 forbids a CONNACK here [MQTT-3.1.4-1], and 5.0 allows one that refuses [MQTT-3.1.4-1].
    if (version === 5 && answer) t.true(answer.reasonCode >= 0x80);
    else t.is(answer, undefined);
  });
}

conforms(
  'the protocol name of 3.1 is refused at a later level',
  { v311: '3.1.2-1', v5: '3.1.2-1' },
  async (t, { dial, version }) => {
    const client = await dial('client');
    client.send(client.connectPacket({ protocolId: 'MQIsdp' }));
    t.not((await client.farewell())?.[version === 5 ? 'reasonCode' : 'returnCode'], 0);
  },
);
