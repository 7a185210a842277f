import { randomBytes } from 'node:crypto';
import test from 'ava';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { Seal } from '../../../wire/keys/seal.ts';
import { sandbox } from '../../support/running.ts';
import { keyringOf } from './keyrings.ts';

const sealOf = (key, cluster = 'a') => new Seal(key, cluster, randomBytes(16).toString('base64url'));
const PAYLOAD = Buffer.from('a secret reading');

test('a datagram opens once, in any order, and shows nothing in clear', (t) => {
  const key = new Keyring(sandbox(t).keyFile);
  const [sender, receiver] = [sealOf(key), sealOf(key)];
  const datagrams = Array.from({ length: 3000 }, () => sender.close(PAYLOAD));
  t.false(datagrams[0].includes('secret'));
  t.like(receiver.open(datagrams[1]), { verdict: 'genuine', payload: PAYLOAD });
  t.is(receiver.open(datagrams[0]).verdict, 'genuine');
  t.true(datagrams.slice(2).every((datagram) => receiver.open(datagram).verdict === 'genuine'));
  t.true(datagrams.every((datagram) => receiver.open(datagram).verdict === 'ignored'));
});

test('no changed or shortened datagram opens', (t) => {
  const key = new Keyring(sandbox(t).keyFile);
  const receiver = sealOf(key);
  const datagram = sealOf(key).close(PAYLOAD);
  for (let at = 0; at < datagram.length; at++) {
    t.not(receiver.open(datagram.map((byte, index) => (index === at ? byte ^ 1 : byte))).verdict, 'genuine');
    t.is(receiver.open(datagram.subarray(0, at)).verdict, 'rejected');
  }
  t.is(receiver.open(datagram).verdict, 'genuine');
});

test("another network's datagram is rejected, and another cluster's is just not ours", (t) => {
  const key = new Keyring(sandbox(t).keyFile);
  t.is(sealOf(key).open(sealOf(new Keyring(undefined)).close(PAYLOAD)).verdict, 'rejected');
  t.is(sealOf(key).open(sealOf(key, 'b').close(PAYLOAD)).verdict, 'ignored');
});

test('the first key seals, every key opens, and a removed one no longer does', (t) => {
  const [old, fresh] = [NetworkKey.generate(), NetworkKey.generate()];
  const [sending, receiving] = [keyringOf(t, old, fresh), keyringOf(t, fresh, old)];
  const [sender, receiver] = [sealOf(sending), sealOf(receiving)];
  t.is(receiver.open(sender.close(PAYLOAD)).verdict, 'genuine');
  receiving.hold(fresh);
  t.is(receiver.open(sender.close(PAYLOAD)).verdict, 'rejected');
  sending.hold(fresh, old);
  t.is(receiver.open(sender.close(PAYLOAD)).verdict, 'genuine');
});

test('a key that is removed and comes back repeats no nonce, and lets no replay in', (t) => {
  const [one, other] = [NetworkKey.generate(), NetworkKey.generate()];
  const keys = keyringOf(t, one);
  const [sender, receiver] = [sealOf(keys), sealOf(keys)];
  const first = sender.close(PAYLOAD);
  t.is(receiver.open(first).verdict, 'genuine');
  keys.hold(other);
  keys.hold(one);
  t.is(receiver.open(first).verdict, 'ignored');
  t.is(receiver.open(sender.close(PAYLOAD)).verdict, 'genuine');
});
