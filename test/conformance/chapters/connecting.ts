import { codeOf, MARKER, texts } from '../client.ts';
import { bytes } from '../notation.ts';
import { PERSISTENT } from '../scene.ts';
import { conforms } from '../suite.ts';

conforms(
  'CONNECT is answered by one CONNACK',
  { v311: '3.1.4-4 3.2.0-1 3.2.2-1', v5: '3.1.4-5 3.2.0-1 3.2.0-2 3.2.2-1 3.2.2-2' },
  async (t, { connect }) => {
    const client = await connect('client');
    t.like(client.connack, { cmd: 'connack', sessionPresent: false });
    t.deepEqual(await client.rest(), []);
  },
);

conforms('CONNACK withholds no feature, and names the limits', { v5: '3.2.2.3' }, async (t, { connect }) => {
  const { properties } = (await connect('client')).connack;
  t.is(properties.maximumQoS, undefined);
  for (const feature of ['retain', 'wildcardSubscription', 'subscriptionIdentifiers', 'sharedSubscription']) {
    t.not(properties[`${feature}Available`], false, feature);
  }
  t.like(properties, { topicAliasMaximum: 1024, assignedClientIdentifier: undefined });
  t.true(properties.receiveMaximum >= 1024 && properties.receiveMaximum <= 16_384);
});

conforms(
  'a client id of 1 to 23 letters and digits is accepted',
  { v311: '3.1.3-5', v5: '3.1.3-5' },
  async (t, scene) => {
    for (const clientId of [`${scene.version}`, scene.prefix.padEnd(23, 'azAZ09')]) {
      t.is(codeOf((await scene.connect(clientId, { clientId })).connack), 0);
    }
  },
);

conforms(
  'long client ids of any characters are accepted, and told apart',
  { v31: '', v311: '3.1.3-2 3.1.3.1', v5: '3.1.3-2 3.1.3.1' },
  async (t, { connect, prefix }) => {
    const long = `${prefix} /+#$ é🌊`.padEnd(1000, 'x');
    const clients = [];
    for (const end of ['a', 'A', 'a ']) clients.push(await connect('client', { clientId: long + end }));
    for (const client of clients) t.deepEqual(await client.rest(), []);
  },
);

conforms(
  'clients without an id do not evict each other',
  { v311: '3.1.3-6', v5: '3.1.3-6' },
  async (t, { connect }) => {
    const clients = [];
    for (let count = 0; count < 3; count++) clients.push(await connect('client', { clientId: '' }));
    for (const client of clients) t.deepEqual(await client.rest(), []);
  },
);

conforms(
  'an assigned id is new, is told, and names the session',
  { v5: '3.1.3-7 3.2.2-16' },
  async (t, { connect }) => {
    const fields = { ...PERSISTENT, clean: true, clientId: '' };
    const clients = [await connect('client', fields), await connect('other', fields)];
    const [clientId, otherId] = clients.map(({ connack }) => connack.properties.assignedClientIdentifier);
    t.truthy(clientId);
    t.not(clientId, otherId);
    await clients[0].disconnect();
    t.true((await connect('client', { ...PERSISTENT, clientId })).connack.sessionPresent);
  },
);

conforms('an id is assigned without Clean Start too', { v5: '3.1.3-6 3.2.2-16' }, async (t, { dial }) => {
  const client = await dial('client');
  client.send(bytes('10 ("MQTT" 05 00 0000 {} "")'));
  await client.accepted();
  t.false(client.connack.sessionPresent);
  t.truthy(client.connack.properties.assignedClientIdentifier);
});

conforms('a persistent session without an id is refused', { v311: '3.1.3-8 3.1.3-9 3.2.2-5' }, async (t, { dial }) => {
  const client = await dial('client');
  client.send(bytes('10 ("MQTT" 04 00 0000 "")'));
  t.like(await client.farewell(), { cmd: 'connack', returnCode: 2 });
});

for (const level of ['02', '06']) {
  conforms(`protocol level ${level} is refused in the words of 3.1.1`, { v311: '3.1.2-2' }, async (t, { dial }) => {
    const client = await dial('client');
    client.send(bytes(`10 ("MQTT" ${level} 02 0000 "${client.clientId}")`));
    t.like(await client.farewell(), { cmd: 'connack', returnCode: 1 });
  });
}

conforms(
  'where there are no users, any name and password will do',
  { v311: '3.1.3.4 3.1.3.5', v5: '3.1.3.5 3.1.3.6' },
  async (t, { connect }) => {
    for (const fields of [
      { username: 'é' },
      { username: '', password: '' },
      { username: 'a', password: bytes('00ff') },
    ]) {
      t.is(codeOf((await connect('client', fields)).connack), 0);
    }
  },
);

conforms('a password needs no user name', { v5: '3.1.2.9' }, async (t, { dial }) => {
  const client = await dial('client');
  client.send(bytes(`10 ("MQTT" 05 42 0000 {} "${client.clientId}" "token")`));
  await t.notThrowsAsync(client.accepted());
});

conforms('CONNECT may carry every property, and a user property twice', { v5: '3.1.2.11' }, async (t, { connect }) => {
  const properties = {
    sessionExpiryInterval: 0,
    receiveMaximum: 65_535,
    maximumPacketSize: 0xffff_ffff,
    topicAliasMaximum: 65_535,
    requestResponseInformation: true,
    requestProblemInformation: true,
    userProperties: { a: ['1', '2'] },
  };
  t.is((await connect('client', { properties })).connack.reasonCode, 0);
});

conforms('extended authentication is refused', { v5: '4.12.0-1 3.2.2-7' }, async (t, { dial }) => {
  const client = await dial('client');
  client.send(client.connectPacket({ properties: { authenticationMethod: 'SCRAM-SHA-1' } }));
  t.like(await client.farewell(), { cmd: 'connack', reasonCode: 0x8c });
});

for (const [kind, fields] of Object.entries({ clean: {}, persistent: PERSISTENT })) {
  conforms(
    `packets right behind the CONNECT of a ${kind} session are served`,
    { v311: '3.1.4', v5: '3.1.4' },
    async (t, { connect, dial }) => {
      await (await connect('client', fields)).disconnect();
      const client = await dial('client');
      client.send(client.connectPacket(fields), client.subscribePacket(['x', 1]), client.publishPacket('x', 'eager'));
      await client.accepted();
      t.deepEqual((await client.next('suback')).granted, [1]);
      await client.next('puback');
      t.is((await client.receive()).text, 'eager');
    },
  );
}

conforms('nothing behind a refused CONNECT is served', { v311: '3.1.4-5', v5: '3.1.4-6' }, async (t, scene) => {
  const watcher = await scene.subscriber('watcher', 'x');
  const client = await scene.dial('client');
  const will = `"${scene.topic('x')}" "will"`;
  const refused = scene.version === 5 ? `05 0e 0000 {15 "unknown"} "" {} ${will}` : `04 0c 0000 "" ${will}`;
  client.send(bytes(`10 ("MQTT" ${refused})`), client.connectPacket(), client.publishPacket('x', 'smuggled'));
  await client.farewell();
  await (await scene.connect('marker', { broker: client.broker })).publish('x', MARKER);
  t.deepEqual(await watcher.receiveUntilMarker(), []);
});

conforms(
  'a refused CONNECT leaves the holder of its id alone',
  { v311: '3.1.4-2', v5: '3.1.4-3' },
  async (t, scene) => {
    const holder = await scene.connect('client');
    const client = await scene.dial('client', { broker: holder.broker });
    client.send(bytes(`10 ("MQTT" 0${scene.version} 06 0000 {} "${client.clientId}" {} "#" "will")`, scene.version));
    await client.farewell();
    t.deepEqual(await holder.rest(), []);
  },
);

conforms(
  'nothing behind DISCONNECT is served',
  { v311: '3.14.4', v5: '3.14.4' },
  async (t, { connect, subscriber }) => {
    const watcher = await subscriber('watcher', 'x');
    const client = await connect('client');
    client.send({ cmd: 'disconnect' }, client.publishPacket('x', 'too late'));
    t.is(await client.farewell(), undefined);
    await (await connect('marker', { broker: client.broker })).publish('x', MARKER);
    t.deepEqual(await watcher.receiveUntilMarker(), []);
  },
);

conforms(
  'a client that connects, publishes and leaves in one write is heard',
  { v311: '3.1.4', v5: '3.1.4' },
  async (t, { dial, subscriber }) => {
    const watcher = await subscriber('watcher', 'x');
    const client = await dial('client');
    client.send(client.connectPacket(), client.publishPacket('x', 'in passing', { qos: 0 }), { cmd: 'disconnect' });
    await client.hangUp();
    t.is((await watcher.receive()).text, 'in passing');
  },
);

for (const [form, notation] of Object.entries({
  'no reason code': 'e0 ()',
  'no properties': 'e0 (00)',
  'a reason string and user properties': 'e0 (00 {1f "done" 26 "a" "1" 26 "a" "2"})',
})) {
  conforms(`DISCONNECT may have ${form}`, { v5: '3.14.2' }, async (t, { connect }) => {
    const client = await connect('client');
    client.send(bytes(notation));
    t.is(await client.farewell(), undefined);
  });
}

// A Mosquitto bridge sets the top bit of the level. If that is accepted, it counts on not getting its own messages back.
conforms(
  'the protocol level of a bridge is refused, or honoured',
  { v311: '3.1.2-2' },
  async (t, { connect, dial }) => {
    const bridge = await dial('bridge');
    bridge.send(bridge.connectPacket({ bridgeMode: true }));
    const { returnCode } = await bridge.next();
    t.true(returnCode <= 1);
    if (returnCode === 1) return;
    await bridge.subscribe('x');
    await bridge.publish('x', 'own');
    await (await connect('marker', { broker: bridge.broker })).publish('x', MARKER);
    t.deepEqual(texts(await bridge.receiveUntilMarker()), []);
  },
);
