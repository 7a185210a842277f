import test from 'ava';
import fc from 'fast-check';
import { checkMqttTopic, fromMqttTopic, TopicNameError, toMqttTopic } from '../../topics/ws-topics.ts';

const RUNS = { seed: 20_240_607, numRuns: 500 };
const namespaces = { a: 'urn:a', alias: 'urn:a', b: 'http://b/ns#1+%{x}', empty: '' };

test('a name without a namespace is the MQTT topic of the same path', (t) => {
  for (const name of ['orders', 'plant/line1/temp', 'sensors/42', 'living room/°C', 'v1.2/a-b_c', 'a/$b']) {
    t.is(toMqttTopic(name, { '': 'urn:default' }), name);
    t.deepEqual(fromMqttTopic(name), { name, namespaces: {} });
  }
});

test('space around a name is not part of it', (t) => {
  t.is(toMqttTopic('\n  plant/line1\t'), 'plant/line1');
});

test('a namespace is identified by its URI, not its prefix', (t) => {
  t.is(toMqttTopic('a:plant/line1', namespaces), '{urn:a}/plant/line1');
  t.is(toMqttTopic('alias:plant/line1', namespaces), '{urn:a}/plant/line1');
  t.is(toMqttTopic('a:plant/line1', { a: 'urn:other' }), '{urn:other}/plant/line1');
});

test('a URI adds no levels and no wildcards', (t) => {
  t.is(toMqttTopic('b:x', namespaces), '{http:%2F%2Fb%2Fns%231%2B%25%7Bx%7D}/x');
});

test("a step is in its parent's namespace unless it names another", (t) => {
  const bound = { a: 'urn:a', b: 'urn:b' };
  t.is(toMqttTopic('a:x/a:y', bound), '{urn:a}/x/y');
  t.is(toMqttTopic('x/b:y', bound), 'x/{urn:b}y');
  t.is(toMqttTopic('a:x/b:y/z/a:w', bound), '{urn:a}/x/{urn:b}y/z/{urn:a}w');
  t.deepEqual(fromMqttTopic('{urn:a}/x/{urn:b}y/z/{urn:a}w'), {
    name: 'ns1:x/ns2:y/z/ns1:w',
    namespaces: { ns1: 'urn:a', ns2: 'urn:b' },
  });
});

test('a bad name is refused with its fault', (t) => {
  const faults = [
    [/is empty/, '', '  '],
    [/has the wildcard/, 'a/+', 'a/#', 'a/*', 'a:*', 'x|y', 'x/.', 'c++'],
    [/empty step/, '/x', 'x/', 'x//y', 'a:'],
    [/unknown prefix/, 'c:x', 'x/c:y', 'empty:x', 'constructor:x'],
    [/stray colon/, ':x', 'dev/aa:bb:cc'],
    [/starts with "\{"/, '{urn:a}x', 'x/{y}', 'a:{x}'],
    [/brokers reserve/, '$SYS/x', '$share/group/x'],
    [/control character/, 'x\0y', 'x\ny', 'x\ud800', 'x\uffff'],
    [/too long/, 'é'.repeat(32_768)],
  ];
  for (const [message, ...names] of faults) {
    for (const name of names) t.throws(() => toMqttTopic(name, namespaces), { instanceOf: TopicNameError, message });
  }
});

test('an MQTT topic that no name maps to has no name', (t) => {
  const nameless = ['/x', 'x//y', 'a:b', ' x', '$SYS/x', '{urn:a}x', '{urn:a}', '{%61}/x', '{%}/x', '{u}/x/{u}y'];
  for (const topic of [...nameless, '{u}/x/{v}y/ns1:z']) {
    t.notThrows(() => checkMqttTopic(topic));
    t.is(fromMqttTopic(topic), undefined, topic);
  }
});

test('every concrete name comes back from its MQTT topic with the same steps and namespaces', (t) => {
  const ncName = fc.stringMatching(/^[a-cé_][a-c0-2é_.-]{0,4}$/);
  const uri = fc.oneof(fc.webUrl({ withFragments: true }), fc.stringMatching(/^[a2F%/+#{}:$* ]{1,6}$/));
  const steps = fc.array(fc.tuple(fc.constantFrom('', 'p:', 'q:'), ncName), { minLength: 1, maxLength: 5 });
  const expand = (name, bound) => {
    let namespace = '';
    return name.split('/').map((step) => {
      const [localName, prefix] = step.split(':').reverse();
      if (prefix) namespace = bound[prefix];
      return [namespace, localName];
    });
  };
  fc.assert(
    fc.property(steps, fc.record({ p: uri, q: uri }), (path, bound) => {
      const name = path.map((step) => step.join('')).join('/');
      const back = fromMqttTopic(toMqttTopic(name, bound));
      return JSON.stringify(expand(back.name, back.namespaces)) === JSON.stringify(expand(name, bound));
    }),
    RUNS,
  );
  t.pass();
});
