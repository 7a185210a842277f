import { applyChange } from '../../../broker/access/changes.ts';

/** Of the password "secret" by mosquitto_passwd 2.0.11, and by the reference argon2 with Mosquitto's costs. */
export const PBKDF2 =
  '$7$101$xB1D6toWVBPtugFt$AMrvv2y6uk5LS83mRI12jTsnfNedIOUIwU8nGKp82QYZBdlmi39t73YZ6HJBYh9xlaJ+5FNYTFP28ahLv1tOtw==';
export const ARGON2 =
  '$argon2id$v=19$m=47104,t=1,p=1$c29tZXNhbHRzb21lc2FsdA$s0elE0u89nTzfO2baeLN6KuKuK8stZe1ihxEYvpiGv9JIATSR5xvLtYKbs0eLMeJOaZH6BgzjfycOGswAJsOAQ';
/** Of "pä ss". */
export const SHA512 =
  '$6$e5pSYp9ujvsAzNBP$d8uoyp6xuEq+fBg+ElGE1Gqe6uW+8GKO4HOqzm3Bt0hf82s0p3TUUI8sh0HiE9sAigUNVOj4ok9VujlkLozdlA==';

/** What `Access` needs of a broker, with a clock that the test moves. */
export function bareContext() {
  const clock = { atMs: 0, nowMs: () => clock.atMs, defer: setImmediate };
  const lines = [];
  const ledger = { all: () => [], watch() {}, put() {} };
  return { clock, ledger, lines, warnings: { warn: (_subject, line) => lines.push(line) } };
}

export function addUser({ roster }, name, hash = PBKDF2) {
  applyChange(roster, { action: 'add-user', name, hash });
}

export function removeUser({ roster }, name) {
  applyChange(roster, { action: 'remove-user', name });
}

export function addRule({ roster }, subject, right, filter) {
  applyChange(roster, { action: 'add-rule', subject, rule: { right, filter } });
}
