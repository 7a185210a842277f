import test from 'ava';
import { AddressChoice } from '../../wire/interfaces.ts';
import { NetworkKey } from '../../wire/key.ts';
import { sandbox } from '../support/running.ts';

function host(t, addresses, wanted) {
  const list = () => Object.entries(addresses).map(([name, address]) => ({ name, address }));
  return new AddressChoice(NetworkKey.read(sandbox(t).keyFile), wanted, list);
}

test('without a key the address is loopback, and any other is refused with the command that makes a key', (t) => {
  t.is(
    new AddressChoice(NetworkKey.none, undefined, () => [{ name: 'eth0', address: '10.0.0.2' }]).current(),
    '127.0.0.1',
  );
  t.throws(() => new AddressChoice(NetworkKey.none, '10.0.0.2'), { message: /needs a network key.*skerry keygen/ });
});

test('container bridges and unconfigured cards are passed over', (t) => {
  const addresses = { docker0: '172.17.0.1', 'br-0123456789ab': '172.18.0.1', eth1: '169.254.3.3', eth0: '10.0.0.2' };
  t.is(host(t, addresses).current(), '10.0.0.2');
  t.is(host(t, { docker0: '172.17.0.1' }).current(), undefined);
});

test('with two real networks the choices are named, unless one was given', (t) => {
  const addresses = { eth0: '10.0.0.2', eth1: '192.168.1.2' };
  t.throws(() => host(t, addresses).current(), {
    message: /--address with one of 10.0.0.2 \(eth0\), 192.168.1.2 \(eth1\)$/,
  });
  t.is(host(t, addresses, '192.168.1.2').current(), '192.168.1.2');
});

test('the choice waits for its card, follows its address, and is not swayed by another that comes up', (t) => {
  const addresses = {};
  const choice = host(t, addresses);
  t.is(choice.current(), undefined);
  addresses.eth0 = '10.0.0.2';
  t.is(choice.current(), '10.0.0.2');
  Object.assign(addresses, { tun0: '10.8.0.6', eth0: '10.0.0.9' });
  t.is(choice.current(), '10.0.0.9');
  delete addresses.eth0;
  t.is(choice.current(), undefined);
  t.is(choice.missing, 'eth0 is not up on this host');
});
