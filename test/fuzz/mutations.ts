import { Attachment, encodeControl, isControl, parseControl } from '../../wire/link/frames.ts';

const EDGE_BYTES = [0, 1, 2, 3, 0x7f, 0x80, 0xc0, 0xff, ...Buffer.from('/+#${')];
/** As variable-length integers: the largest of MQTT, beyond 32 bits, beyond 53, and a 0 that is too long. */
const EDGE_NUMBERS = ['ffffff7f', 'ffffffff7f', 'ffffffffffffff7f', '8000', 'ffff'].map((hex) =>
  Buffer.from(hex, 'hex'),
);

const EDGE_VALUES = {
  number: [0, 1, -1, 2, 0.5, 255, 65_536, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 1 - 2 ** 53, 1e308],
  string: ['', '#', '+/#/+', '$share/', '$share/g/#', '\0', '\ud800', '__proto__', 'a', 'b', 'x'.repeat(70_000)],
  boolean: [true, false],
  object: [null, [], {}, [[]], [null]],
};

export function randomBytes(random, most = 64) {
  return Buffer.from(Array.from({ length: random.integer(1, most) }, () => random.integer(0, 255)));
}

/** A copy with a few bytes changed, added, repeated or removed. It is never empty. */
export function mutateBytes(random, original) {
  let bytes = original;
  do {
    // Headers come first, and deserve more than their share.
    const at = random.integer(0, (random.chance(0.3) ? Math.min(bytes.length, 8) : bytes.length) - 1);
    const replace = (length, part) => Buffer.concat([bytes.subarray(0, at), part, bytes.subarray(at + length)]);
    const mutations = [
      () => replace(1, Buffer.of(bytes[at] ^ (1 << random.integer(0, 7)))),
      () => replace(1, Buffer.of(bytes[at] + random.pick([-1, 1]))),
      () => replace(1, Buffer.of(random.pick(EDGE_BYTES))),
      () => replace(1, random.pick(EDGE_NUMBERS)),
      () => replace(random.integer(0, 4), randomBytes(random, 4)),
      () => replace(0, bytes.subarray(at, at + random.integer(1, 16))),
      () => bytes.subarray(0, at + 1),
    ];
    bytes = random.pick(mutations)();
  } while (random.chance(0.3));
  return bytes;
}

/** Most changes to the bytes of JSON only break its syntax. These get past that, and often past the schema. */
export function mutateJson(random, frame) {
  const message = parseControl(frame);
  const places = [];
  const visit = (parent) => {
    for (const [key, value] of Object.entries(parent)) {
      places.push({ parent, key, value });
      if (value && typeof value === 'object' && !(value instanceof Attachment)) visit(value);
    }
  };
  visit(message);
  const { parent, key, value } = random.pick(places);
  const alike = places.filter((other) => typeof other.value === typeof value);
  const roll = random.next();
  if (value instanceof Attachment && value.bytes.length > 0)
    parent[key] = new Attachment(mutateBytes(random, value.bytes));
  else if (roll < 0.1) delete parent[key];
  else if (roll < 0.2) parent[key] = random.pick(random.pick(Object.values(EDGE_VALUES)));
  else if (roll < 0.4) parent[key] = structuredClone(random.pick(alike).value);
  else if (roll < 0.7 && Array.isArray(value)) parent[key] = [...value, ...value];
  else if (roll < 0.7 && typeof value === 'string' && value.length > 8) {
    parent[key] = mutateBytes(random, Buffer.from(value, 'base64')).toString('base64');
  } else parent[key] = random.pick(EDGE_VALUES[typeof value]);
  return encodeControl(message);
}

export function mutateFrame(random, frame) {
  if (random.chance(0.05)) return randomBytes(random);
  return isControl(frame) && random.chance(0.9) ? mutateJson(random, frame) : mutateBytes(random, frame);
}

/** The same bytes, as a socket might hand them over. */
export function cutUp(random, bytes) {
  const most = random.pick([1, 5, 50, bytes.length]);
  const pieces = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
    pieces.push(bytes.subarray(at, at + random.integer(1, most)));
  }
  return pieces;
}
