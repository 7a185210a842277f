/** A client that has logged in. */
export const instance = (world, host, service, id, { qos = 1, ...options } = {}) =>
  world.subscriber(host, `$service/${service}`, qos, { id, ...options });

/** Gives the SUBACK. */
export function tryFilter(world, client, filter, userProperties = undefined) {
  const answers = [];
  client.subscribe(filter, 1, (packet) => answers.push(packet), userProperties);
  world.until(() => answers.length > 0, 'SUBACK');
  return { code: answers[0].granted[0], text: answers[0].properties?.reasonString };
}

/** Gives the reason code of the acknowledgement, and leaves the message time to arrive. */
export function send(world, client, topic, payload = 'x', { qos = 1, ...options } = {}) {
  const codes = [];
  if (qos > 0) client.once('acknowledged', (_, reason) => codes.push(reason));
  client.publish(topic, payload, qos, options);
  world.until(() => qos === 0 || codes.length > 0, 'PUBACK', 5000, 1);
  world.run(250);
  return codes[0];
}

const jsonOn = (client, topic) =>
  client.received.filter((packet) => packet.topic === topic).map(({ payload }) => JSON.parse(payload));

export const noticesOf = (client) => jsonOn(client, '$notices');

/** As `reason excerpt`. */
export const failuresOf = (client) => noticesOf(client).map(({ reason, excerpt }) => `${reason} ${excerpt}`);

/** Each list that a client has had, as `cluster/instance`. */
export const listsOf = (client, service) =>
  jsonOn(client, `$presence/${service}`).map((list) => list.map((one) => `${one.cluster}/${one.instance}`));

export const senderOf = ({ properties }) => properties.userProperties['skerry-sender'];
