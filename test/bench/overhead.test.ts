import test from 'ava';
import { Broadcast, PAYLOAD_BYTES, topicOf } from '../../bench/simulated/broadcast.ts';

for (const burst of [1, 100]) {
  test(`a busy link adds under 16 bytes to a message, if they come ${burst} at a time`, (t) => {
    const network = new Broadcast(1);
    t.teardown(() => network.world.close());
    for (const qos of [0, 1]) {
      const load = { qos, messages: 1000, burst, pauseMs: burst / 10, topics: 10 };
      const { written } = network.send(load);
      const bytes = written.of(`${network.sinks[0].name} ${network.source.name}`) / load.messages;
      t.true(bytes - PAYLOAD_BYTES - topicOf(0).length < 16, `at QoS ${qos} a message takes ${bytes} bytes`);
    }
  });
}
