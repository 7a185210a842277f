/**
 * Spells out packets that an encoder would refuse to make. Hexadecimal digits stand for themselves, and:
 * - `"text"` is a string, and `<…>` a string or binary field given in bytes; both get their length of two bytes;
 * - `{…}` is a list of properties, which gets its length in 5.0 and is left out before;
 * - `(…)` is what follows a packet's first byte, and gets its Remaining Length.
 */
export function bytes(notation, version = 5) {
  const hex = notation
    .replace(/"(.*?)"/g, (_, text) => `<${Buffer.from(text).toString('hex')}>`)
    .replaceAll(' ', '')
    .replace(/<(\w*)>/g, (_, field) => digits(field.length / 2, 4) + field)
    .replace(/\{(\w*)\}/g, (_, properties) => (version === 5 ? varint(properties.length / 2) + properties : ''))
    .replace(/\((\w*)\)/g, (_, body) => varint(body.length / 2) + body);
  if (!/^([\da-f]{2})*$/.test(hex)) throw new Error(`${notation} does not spell bytes`);
  return Buffer.from(hex, 'hex');
}

export function varint(value) {
  return value < 0x80 ? digits(value, 2) : digits(0x80 | (value & 0x7f), 2) + varint(value >> 7);
}

function digits(value, count) {
  return value.toString(16).padStart(count, '0');
}
