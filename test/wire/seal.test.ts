import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { NetworkKey } from '../../wire/key.ts';
import { Seal } from '../../wire/seal.ts';
import { sandbox } from '../support/running.ts';

const sealOf = (key, cluster = 'a') => new Seal(key, cluster, randomBytes(16).toString('base64url'));
const PAYLOAD = Buffer.from('a secret reading');

test('a datagram opens once, in any order, and shows nothing in clear', (t) => {
  const key = NetworkKey.read(sandbox(t).keyFile);
  const [sender, receiver] = [sealOf(key), sealOf(key)];
  const datagrams = Array.from({ length: 3000 }, () => sender.close(PAYLOAD));
  t.false(datagrams[0].includes('secret'));
  t.like(receiver.open(datagrams[1]), { verdict: 'genuine', payload: PAYLOAD });
  t.is(receiver.open(datagrams[0]).verdict, 'genuine');
  t.true(datagrams.slice(2).every((datagram) => receiver.open(datagram).verdict === 'genuine'));
  t.true(datagrams.every((datagram) => receiver.open(datagram).verdict === 'ignored'));
});

test('no changed or shortened datagram opens', (t) => {
  const key = NetworkKey.read(sandbox(t).keyFile);
  const receiver = sealOf(key);
  const datagram = sealOf(key).close(PAYLOAD);
  for (let at = 0; at < datagram.length; at++) {
    t.not(receiver.open(datagram.map((byte, index) => (index === at ? byte ^ 1 : byte))).verdict, 'genuine');
    t.is(receiver.open(datagram.subarray(0, at)).verdict, 'rejected');
  }
  t.is(receiver.open(datagram).verdict, 'genuine');
});

test("another network's datagram is rejected, and another cluster's is just not ours", (t) => {
  const key = NetworkKey.read(sandbox(t).keyFile);
  t.is(sealOf(key).open(sealOf(NetworkKey.none).close(PAYLOAD)).verdict, 'rejected');
  t.is(sealOf(key).open(sealOf(key, 'b').close(PAYLOAD)).verdict, 'ignored');
});

test('a key file reads the same with a BOM and CRLF, and anything else names the cure', (t) => {
  const file = join(sandbox(t).directory, 'saved.key');
  const read = (content) => {
    writeFileSync(file, content);
    return NetworkKey.read(file).fingerprint;
  };
  const text = NetworkKey.generate();
  t.is(read(`\ufeff${text.toUpperCase()}\r\n`), read(text));
  for (const bad of ['', 'password', text.slice(1), '0'.repeat(64), Buffer.from(text, 'utf16le')]) {
    t.throws(() => read(bad), { name: 'SetupError', message: /UTF-8.*skerry keygen/ });
  }
});
