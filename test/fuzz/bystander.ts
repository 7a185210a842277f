/** Fails unless a new client of this broker can subscribe, publish at QoS 1 and get its message. */
export function checkServes(world, host) {
  const topic = `bystander/${host.name}/${world.nowMs}`;
  const client = world.subscriber(host, topic, 1);
  client.publish(topic, 'served', 1);
  world.until(() => client.payloads.includes('served') && client.unacknowledged === 0, `${host.name} to serve`);
}

/** The simulator fails at a stack trace that is logged as an error. This finds one at any level. */
export function checkLog(world) {
  const trace = world.log.find((line) => /^\s+at .*:\d+:\d+\)?$/m.test(line));
  if (trace) world.fail(trace);
}
