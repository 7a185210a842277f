import test from 'ava';
import { NetworkKey } from '../../../wire/keys/key.ts';
import { AddressChoice } from '../../../wire/net/address-choice.ts';
import { sandbox } from '../../support/running.ts';

function host(t, addresses, wanted) {
  const list = () => Object.entries(addresses).map(([name, address]) => ({ name, address }));
  return new AddressChoice(NetworkKey.read(sandbox(t).keyFile), wanted, undefined, list);
}

test('without a key the address is loopback, and any other is refused with the command that makes a key', (t) => {
  t.is(
    new AddressChoice(NetworkKey.none, undefined, undefined, () => [{ name: 'eth0', address: '10.0.0.2' }]).current(),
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

/** `cards` is a list that the test may change. */
function choiceAmong(t, cards, family = undefined, wanted = undefined) {
  return new AddressChoice(NetworkKey.read(sandbox(t).keyFile), wanted, family, () => cards);
}

const lan = { name: 'eth0', address: '10.0.0.2' };
const lan6 = { name: 'eth0', address: '2001:db8::2' };
const modem = { name: 'eth1', address: '192.168.8.100' };
const tunnel = { name: 'wg0', address: '10.8.0.5', pointToPoint: true };

test('a tunnel raises no doubt, but a modem that looks like a card does', (t) => {
  t.is(choiceAmong(t, [tunnel, lan6, lan]).current(), lan.address);
  t.throws(() => choiceAmong(t, [tunnel, modem, lan, lan6]).current(), {
    message: /one of 192.168.8.100 \(eth1\), 10.0.0.2 \(eth0\)$/,
  });
});

test('a card that comes up later moves nothing, and is named as a doubt while it is there', (t) => {
  const cards = [modem];
  const choice = choiceAmong(t, cards);
  choice.current();
  cards.push(lan);
  t.is(choice.current(), modem.address);
  t.regex(choice.doubt, /^using 192.168.8.100, .* one of 192.168.8.100 \(eth1\), 10.0.0.2 \(eth0\)$/);
  cards.pop();
  choice.current();
  t.is(choice.doubt, undefined);
});

test('whatever came up first gives way to the LAN, which is then waited for when it goes down', (t) => {
  const cards = [];
  const choice = choiceAmong(t, cards);
  for (const card of [tunnel, lan6, lan]) {
    cards.push(card);
    t.is(choice.current(), card.address);
  }
  cards.pop();
  t.is(choice.current(), undefined);
});

test('a host with nothing but tunnels takes one, and another when that goes', (t) => {
  const cards = [tunnel, { name: 'ppp0', address: '100.64.0.7', pointToPoint: true }];
  const choice = choiceAmong(t, cards);
  t.is(choice.current(), '10.8.0.5');
  cards.shift();
  t.is(choice.current(), '100.64.0.7');
});

test('with only IPv6 a lasting address is taken, and followed when the site is renumbered', (t) => {
  const cards = [{ ...lan, address: '169.254.1.1' }, { ...lan, address: '2001:db8::9', shortLived: true }, { ...lan6 }];
  const choice = choiceAmong(t, cards);
  t.is(choice.current(), lan6.address);
  cards[2].shortLived = true;
  cards.push({ ...lan, address: '2001:db8:1::2' });
  t.is(choice.current(), '2001:db8:1::2');
});

test("the group's family decides on a host that has both, and a given address keeps its own", (t) => {
  t.is(choiceAmong(t, [lan, lan6], 'ipv6').current(), lan6.address);
  const cards = [lan, lan6];
  const given = choiceAmong(t, cards, undefined, lan6.address);
  t.is(given.current(), lan6.address);
  cards.pop();
  t.is(given.current(), undefined);
});
