/** The return codes of MQTT 3.1.1, and the reason codes of MQTT 5, in words for the log and the status. */
const REASONS = new Map([
  [0x01, 'unsupported protocol version'],
  [0x02, 'client id not valid'],
  [0x03, 'server unavailable'],
  [0x04, 'bad user name or password'],
  [0x05, 'not authorised'],
  [0x81, 'malformed packet'],
  [0x82, 'protocol error'],
  [0x84, 'unsupported protocol version'],
  [0x85, 'client id not valid'],
  [0x86, 'bad user name or password'],
  [0x87, 'not authorised'],
  [0x88, 'server unavailable'],
  [0x89, 'server busy'],
  [0x8a, 'banned'],
  [0x8b, 'server shutting down'],
  [0x8d, 'keep-alive timeout'],
  [0x8e, 'another client has the same client id'],
  [0x8f, 'filter not valid'],
  [0x90, 'topic not valid'],
  [0x95, 'packet too large'],
  [0x96, 'message rate too high'],
  [0x97, 'quota exceeded'],
  [0x99, 'payload format not valid'],
  [0x9a, 'retain not supported'],
  [0x9b, 'QoS not supported'],
  [0x9f, 'connection rate exceeded'],
  [0xa2, 'wildcards not supported'],
]);

export function explainCode(code: number): string {
  return REASONS.get(code) ?? `reason code 0x${code.toString(16)}`;
}
