// MQTT 5's reason codes, and what a user can do about each.

import { ReasonCodes } from 'mqtt';
import { sharedFilter } from '../topics/filters.ts';
import { ruleAdvice } from '../topics/ordered.ts';

export const NO_MATCHING_SUBSCRIBERS = 0x10;
export const FIRST_FAILURE_CODE = 0x80;
export const UNSPECIFIED_ERROR = 0x80;
const BAD_CREDENTIALS = 0x86;
const NOT_AUTHORIZED = 0x87;
const SERVER_UNAVAILABLE = 0x88;
const SERVER_BUSY = 0x89;
export const SESSION_TAKEN_OVER = 0x8e;
const FILTER_INVALID = 0x8f;
const TOPIC_INVALID = 0x90;
export const PACKET_TOO_LARGE = 0x95;
export const QUOTA_EXCEEDED = 0x97;
export const QOS_NOT_SUPPORTED = 0x9b;
const SHARING_NOT_SUPPORTED = 0x9e;
const TOO_MANY_ATTEMPTS = 0x9f;
const WILDCARDS_NOT_SUPPORTED = 0xa2;

/** A broker does not log a client's own mistakes, so the code is all that there is to go by. */
const CURES: Record<number, string> = {
  [NOT_AUTHORIZED]: 'log in as a user whose rules allow it',
  [SERVER_UNAVAILABLE]: 'try again later',
  [SERVER_BUSY]: 'try again later',
  [FILTER_INVALID]: 'correct the filter',
  [TOPIC_INVALID]: 'choose another topic',
  [PACKET_TOO_LARGE]: "make the message smaller, or raise the broker's --max-packet-bytes",
  [QUOTA_EXCEEDED]: 'try again later; "skerry status" shows whether the broker is full',
  [QOS_NOT_SUPPORTED]: 'use a broker that takes this QoS',
  [SHARING_NOT_SUPPORTED]: 'subscribe without $share/GROUP/',
  [TOO_MANY_ATTEMPTS]: 'wait, and stop any client on this host that has a wrong password',
  [WILDCARDS_NOT_SUPPORTED]: 'name each topic in full',
};

/** The name of an MQTT 5 reason code. */
export function reasonOf(code: number): string {
  return (ReasonCodes as Record<number, string>)[code] || `reason code ${code}`;
}

/** Whether a CONNACK with this code is a verdict on the credentials, which trying again does not change. */
export function refusesLogin(code: number): boolean {
  return code === BAD_CREDENTIALS || code === NOT_AUTHORIZED;
}

/** Whether a CONNACK with this code asks for patience, as while the member that holds a session is away. */
export function refusesForNow(code: number): boolean {
  return code === SERVER_UNAVAILABLE || code === SERVER_BUSY;
}

/** What to do about a CONNACK with this code. */
export function loginCureOf(code: number, username: string | undefined): string {
  if (!refusesLogin(code)) return cureOf(code);
  return username === undefined
    ? 'give a user name and password, or a client certificate that the broker accepts'
    : 'check the user name and password';
}

/** What to do about a refusal with this code, of this topic or filter. */
export function cureOf(code: number, topic = ''): string {
  const cure = CURES[code] ?? "check the broker's settings and state";
  return code === NOT_AUTHORIZED ? cure + ruleAdvice(sharedFilter(topic) ?? topic) : cure;
}
