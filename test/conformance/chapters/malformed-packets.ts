import { MARKER } from '../client.ts';
import { bytes } from '../notation.ts';
import { conforms } from '../suite.ts';

const MALFORMED = [0x81];
const PROTOCOL_ERROR = [0x82];
/** For a rule of which 5.0 does not say what breaking it is called. */
const EITHER = [0x81, 0x82];
const BAD_TOPIC = [...EITHER, 0x90];

const publishWith = (properties) => `30 ("x" {${properties}})`;
const subscribeWith = (properties) => `82 (0001 {${properties}} "x" 00)`;

const FAULTS = [
  ['packet type 0', '00 00', { v311: '4.8.0-1', v5: '2.1.2' }, EITHER],
  ['a length of five bytes', '30 ff ff ff ff 01', { v311: '2.2.3', v5: '1.5.5' }, MALFORMED],
  ['a second CONNECT', '10 ("MQTT" LEVEL 02 0000 {} "")', { v311: '3.1.0-2', v5: '3.1.0-2' }, PROTOCOL_ERROR],
  ['CONNACK', '20 (00 00 {})', { v311: '4.8.0-1', v5: '4.13.1-1' }, PROTOCOL_ERROR],
  ['SUBACK', '90 (0001 {} 00)', { v311: '4.8.0-1', v5: '4.13.1-1' }, PROTOCOL_ERROR],
  ['UNSUBACK', 'b0 (0001 {} 00)', { v311: '4.8.0-1', v5: '4.13.1-1' }, PROTOCOL_ERROR],
  ['PINGRESP', 'd0 00', { v311: '4.8.0-1', v5: '4.13.1-1' }, PROTOCOL_ERROR],
  ['AUTH', 'f0 (19 {15 "method"})', { v311: '2.2.1', v5: '4.12.0-7' }, PROTOCOL_ERROR],
  ['AUTH with flags', 'f1 00', { v5: '3.15.1-1' }, MALFORMED],
  ['PINGREQ with flags', 'c1 00', { v311: '2.2.2-2', v5: '2.1.3-1' }, MALFORMED],
  ['PINGREQ with a body', 'c0 (00)', { v311: '3.12.2', v5: '3.12.2' }, MALFORMED],

  ['PUBLISH at QoS 3', '36 ("x" 0001 {})', { v311: '3.3.1-4', v5: '3.3.1-4' }, MALFORMED],
  ['PUBLISH with DUP at QoS 0', '38 ("x" {})', { v311: '3.3.1-2', v5: '3.3.1-2' }, EITHER],
  ['PUBLISH without a body', '30 ()', { v311: '3.3.2-1', v5: '3.3.2-1' }, MALFORMED],
  ['PUBLISH without a packet id', '32 ("x")', { v311: '2.3.1-1', v5: '2.2.1' }, MALFORMED],
  ['PUBLISH with packet id 0', '32 ("x" 0000 {})', { v311: '2.3.1-1', v5: '2.2.1-3' }, EITHER],
  ['a topic longer than its packet', '30 (0009 78)', { v311: '3.3.2-1', v5: '3.3.2-1' }, MALFORMED],
  ['an empty topic', '30 ("" {})', { v311: '4.7.3-1', v5: '4.7.3-1 3.3.2.1' }, PROTOCOL_ERROR],
  ['a # in a topic', '30 ("x/#" {})', { v311: '3.3.2-2 4.7.1-1', v5: '3.3.2-2 4.7.0-1' }, BAD_TOPIC],
  ['a + in a topic', '30 ("x+y" {})', { v311: '3.3.2-2 4.7.1-1', v5: '3.3.2-2 4.7.0-1' }, BAD_TOPIC],
  ['a null in a topic', '30 (<780079> {})', { v311: '1.5.3-2 4.7.3-2', v5: '1.5.4-2 4.7.3-2' }, MALFORMED],
  ['a topic in Latin-1', '30 (<e9> {})', { v311: '1.5.3-1 3.3.2-1', v5: '1.5.4-1 3.3.2-1' }, MALFORMED],
  ['a surrogate in a topic', '30 (<eda080> {})', { v311: '1.5.3-1', v5: '1.5.4-1' }, MALFORMED],
  ['an overlong character in a topic', '30 (<c0af> {})', { v311: '1.5.3-1', v5: '1.5.4-1' }, MALFORMED],
  ['a character past U+10FFFF in a topic', '30 (<f4908080> {})', { v311: '1.5.3-1', v5: '1.5.4-1' }, MALFORMED],

  ['PUBLISH without a property length', '30 ("x")', { v5: '2.2.2-1' }, MALFORMED],
  ['properties longer than their packet', '30 ("x" 05)', { v5: '2.2.2.1' }, MALFORMED],
  ['a property longer than the list', '30 ("x" 02 02 00000001)', { v5: '2.2.2.1' }, MALFORMED],
  ['an unknown property', publishWith('7f 00'), { v5: '2.2.2.2' }, MALFORMED],
  ['a will delay in PUBLISH', publishWith('18 00000001'), { v5: '2.2.2.2' }, MALFORMED],
  ['a subscription identifier in PUBLISH', publishWith('0b 01'), { v5: '3.3.4-6' }, EITHER],
  ['Payload Format Indicator 2', publishWith('01 02'), { v5: '3.3.2.3.2' }, EITHER],
  ['Payload Format Indicator twice', publishWith('01 00 01 00'), { v5: '3.3.2.3.2' }, EITHER],
  ['Message Expiry Interval twice', publishWith('02 00000009 02 00000009'), { v5: '3.3.2.3.3' }, EITHER],
  ['Topic Alias twice', publishWith('23 0001 23 0001'), { v5: '3.3.2.3.4' }, PROTOCOL_ERROR],
  ['Response Topic twice', publishWith('08 "a" 08 "a"'), { v5: '3.3.2.3.5' }, PROTOCOL_ERROR],
  ['Correlation Data twice', publishWith('09 <> 09 <>'), { v5: '3.3.2.3.6' }, PROTOCOL_ERROR],
  ['Content Type twice', publishWith('03 "" 03 ""'), { v5: '3.3.2.3.9' }, PROTOCOL_ERROR],
  ['a Response Topic that is not UTF-8', publishWith('08 <ff>'), { v5: '3.3.2-13' }, MALFORMED],
  ['a wildcard in a Response Topic', publishWith('08 "a/+"'), { v5: '3.3.2-14' }, BAD_TOPIC],
  ['a Content Type that is not UTF-8', publishWith('03 <ff>'), { v5: '3.3.2-19' }, MALFORMED],
  ["a user property's name that is not UTF-8", publishWith('26 <ff> "1"'), { v5: '1.5.7-1' }, MALFORMED],
  ["a null in a user property's value", publishWith('26 "a" <00>'), { v5: '1.5.7-1' }, MALFORMED],

  ['PUBACK with flags', '42 (0001)', { v311: '2.2.2-2', v5: '2.1.3-1' }, MALFORMED],
  ['PUBREC with flags', '52 (0001)', { v311: '2.2.2-2', v5: '2.1.3-1' }, MALFORMED],
  ['PUBREL without its flag', '60 (0001)', { v311: '3.6.1-1', v5: '3.6.1-1' }, MALFORMED],
  ['PUBREL with DUP', '6a (0001)', { v311: '3.6.1-1', v5: '3.6.1-1' }, MALFORMED],
  ['PUBCOMP with flags', '72 (0001)', { v311: '2.2.2-2', v5: '2.1.3-1' }, MALFORMED],
  ['PUBACK with half a packet id', '40 (00)', { v311: '3.4.1', v5: '3.4.2' }, MALFORMED],
  ['PUBREL with a reason code', '62 (0001 00)', { v311: '3.6.1' }],
  ['PUBREL with an unknown reason code', '62 (0001 01)', { v5: '3.6.2-1' }, EITHER],
  ['PUBREL with an unknown property', '62 (0001 00 {7f 00})', { v5: '2.2.2.2' }, MALFORMED],

  ['SUBSCRIBE without its flag', '80 (0001 {} "x" 00)', { v311: '3.8.1-1', v5: '3.8.1-1' }, MALFORMED],
  ['SUBSCRIBE with DUP', '8a (0001 {} "x" 00)', { v311: '3.8.1-1', v5: '3.8.1-1' }, MALFORMED],
  ['SUBSCRIBE with packet id 0', '82 (0000 {} "x" 00)', { v311: '2.3.1-1', v5: '2.2.1-3' }, EITHER],
  ['SUBSCRIBE without a filter', '82 (0001 {})', { v311: '3.8.3-3', v5: '3.8.3-2' }, PROTOCOL_ERROR],
  ['a filter without options', '82 (0001 {} "x")', { v311: '3.8.3', v5: '3.8.3' }, MALFORMED],
  ['a filter that is not UTF-8', '82 (0001 {} <ff> 00)', { v311: '3.8.3-1', v5: '3.8.3-1' }, MALFORMED],
  [
    'a filter that is not UTF-8 beside one of U+FFFD',
    '82 (0001 {} <efbfbd> 00 <ff> 00)',
    { v311: '3.8.3-1', v5: '3.8.3-1' },
    MALFORMED,
  ],
  ['a null in a filter', '82 (0001 {} <7800> 00)', { v311: '1.5.3-2 4.7.3-2', v5: '1.5.4-2 4.7.3-2' }, MALFORMED],
  ['a subscription at QoS 3', '82 (0001 {} "x" 03)', { v311: '3.8.3-4', v5: '3.8.3.1' }, EITHER],
  ['a reserved subscription option', '82 (0001 {} "x" 40)', { v311: '3.8.3-4', v5: '3.8.3-5' }, MALFORMED],
  ['a subscription option of 5.0', '82 (0001 "x" 04)', { v311: '3.8.3-4' }],
  ['Retain Handling 3', '82 (0001 {} "x" 30)', { v5: '3.8.3.1' }, EITHER],
  ['No Local on a shared subscription', '82 (0001 {} "$share/g/x" 04)', { v5: '3.8.3-4' }, PROTOCOL_ERROR],
  ['subscription identifier 0', subscribeWith('0b 00'), { v5: '3.8.2.1.2' }, PROTOCOL_ERROR],
  ['two subscription identifiers', subscribeWith('0b 01 0b 02'), { v5: '3.8.2.1.2' }, PROTOCOL_ERROR],
  ['a topic alias in SUBSCRIBE', subscribeWith('23 0001'), { v5: '2.2.2.2' }, MALFORMED],
  ['a user property of SUBSCRIBE that is not UTF-8', subscribeWith('26 "a" <ff>'), { v5: '1.5.7-1' }, MALFORMED],

  ['UNSUBSCRIBE without its flag', 'a0 (0001 {} "x")', { v311: '3.10.1-1', v5: '3.10.1-1' }, MALFORMED],
  ['UNSUBSCRIBE with packet id 0', 'a2 (0000 {} "x")', { v311: '2.3.1-1', v5: '2.2.1-3' }, EITHER],
  ['UNSUBSCRIBE without a filter', 'a2 (0001 {})', { v311: '3.10.3-2', v5: '3.10.3-2' }, PROTOCOL_ERROR],
  ['UNSUBSCRIBE that is not UTF-8', 'a2 (0001 {} <ff>)', { v311: '3.10.3-1', v5: '3.10.3-1' }, MALFORMED],
  ['a subscription identifier in UNSUBSCRIBE', 'a2 (0001 {0b 01} "x")', { v5: '2.2.2.2' }, MALFORMED],

  ['DISCONNECT with flags', 'e1 00', { v311: '3.14.1-1', v5: '3.14.1-1' }, MALFORMED],
  ['DISCONNECT with an unknown reason code', 'e0 (03 {})', { v5: '3.14.2-1' }, EITHER],
  ['a reason string that is not UTF-8', 'e0 (00 {1f <ff>})', { v5: '1.5.4-1' }, MALFORMED],
  ['DISCONNECT with bytes behind its properties', 'e0 (00 {} 00)', { v5: '3.14.3' }, MALFORMED],
  ['a topic alias in DISCONNECT', 'e0 (00 {23 0001})', { v5: '2.2.2.2' }, MALFORMED],
  ['DISCONNECT that prolongs a session of no expiry', 'e0 (00 {11 0000003c})', { v5: '3.14.2.2.2' }, PROTOCOL_ERROR],
];

for (const [fault, notation, citations, reasons] of FAULTS) {
  conforms(`${fault} closes the connection`, citations, async (t, { connect, version }) => {
    const client = await connect('client');
    client.send(bytes(notation.replace('LEVEL', `0${version}`), version), { cmd: 'pingreq' });
    const answer = await client.farewell();
    t.deepEqual(
      client.unread.map(({ cmd }) => cmd),
      version === 5 ? ['disconnect'] : [],
    );
    if (answer) t.true(reasons.includes(answer.reasonCode), `the reason is 0x${answer.reasonCode.toString(16)}`);
  });
}

conforms(
  'what came before a malformed packet is delivered, and what follows is not',
  { v311: '4.8.0-1', v5: '4.13.1-1' },
  async (t, { connect, subscriber }) => {
    const watcher = await subscriber('watcher', 'x');
    const client = await connect('client');
    client.send(client.publishPacket('x', 'before'), bytes('00 00'), client.publishPacket('x', 'after'));
    await client.farewell();
    t.is((await watcher.receive()).text, 'before');
    await (await connect('marker', { broker: client.broker })).publish('x', MARKER);
    t.deepEqual(await watcher.receiveUntilMarker(), []);
  },
);
