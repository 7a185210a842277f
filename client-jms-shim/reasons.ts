import { ReasonCodes } from 'mqtt';

export const FIRST_FAILURE_CODE = 0x80;
const NOT_AUTHORIZED = 0x87;
const FILTER_INVALID = 0x8f;
const TOPIC_INVALID = 0x90;
export const PACKET_TOO_LARGE = 0x95;
const QUOTA_EXCEEDED = 0x97;
export const QOS_NOT_SUPPORTED = 0x9b;
const SHARING_NOT_SUPPORTED = 0x9e;
const WILDCARDS_NOT_SUPPORTED = 0xa2;

/** A broker does not log a client's own mistakes, so the code is all that there is to go by. */
const CURES: Record<number, string> = {
  [NOT_AUTHORIZED]: 'check what the broker allows this client',
  [FILTER_INVALID]: 'correct the filter',
  [TOPIC_INVALID]: 'choose another topic',
  [PACKET_TOO_LARGE]: "make the message smaller, or raise the broker's --max-packet-bytes",
  [QUOTA_EXCEEDED]: 'try again later; "skerry status" shows whether the broker is full',
  [QOS_NOT_SUPPORTED]: 'use a broker that takes this QoS',
  [SHARING_NOT_SUPPORTED]: 'subscribe without $share/GROUP/',
  [WILDCARDS_NOT_SUPPORTED]: 'name each topic in full',
};

/** The name of an MQTT 5 reason code. */
export function reasonOf(code: number): string {
  return (ReasonCodes as Record<number, string>)[code] || `reason code ${code}`;
}

/** What to do about a refusal with this code. */
export function cureOf(code: number): string {
  return CURES[code] ?? "check the broker's settings and state";
}
