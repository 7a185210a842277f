// Finds MQTT packets in a buffer without copying. It shares nothing with the broker, which it is there to check.

/** Where the packet that begins at `start` ends, or 0 if it is not all there. */
export function endOfPacket(buffer, start) {
  let length = 0;
  for (let at = start + 1, shift = 0; at < buffer.length; shift += 7) {
    const byte = buffer[at++];
    length |= (byte & 127) << shift;
    if (byte < 128) return at + length <= buffer.length ? at + length : 0;
  }
  return 0;
}

/** Where the fixed header of a whole packet ends. */
export function endOfHeader(buffer, start) {
  let at = start + 1;
  while (buffer[at] >= 128) at++;
  return at + 1;
}
