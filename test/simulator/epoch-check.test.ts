import test from 'ava';
import { Vote } from '../../broker/routing/ordering/vote.ts';
import { Checker } from './checker.ts';
import { intercept } from './letter-faults.ts';
import { ringFault } from './ordered.ts';
import { World } from './world.ts';

const TOPIC = '$ordered/x';

/**
 * A token is held up until a1 and c1 have promised a new ring without b1. If they then pass it on all the same,
 * b1 commits a number that the new ring gives again.
 */
function lateToken(t) {
  const world = new World();
  t.teardown(() => world.close());
  const { a1, b1, c1 } = world.build({ a: 1, b: 1, c: 1 });
  const checker = new Checker(world);
  const [a, , c] = [a1, b1, c1].map((host) => {
    const client = checker.watch(world.client(host));
    checker.subscribe(client, TOPIC, 1);
    return client;
  });
  checker.publish(c, TOPIC, 1);
  world.run(5000);

  let promised = false;
  const held = [];
  let passesLeft = 1;
  const heal = intercept(world, (host, { type, from }, deliver) => {
    promised ||= type === 'promise' && from.name === 'c1';
    if (type === 'token' && !promised) held.push(deliver);
    else if (
      from.name === 'b1' ? type === 'token' && passesLeft-- > 0 : host !== b1 || type === 'token' || type === 'entries'
    )
      deliver(0);
  });
  checker.publish(c, TOPIC, 1);
  world.until(() => promised, 'the view change');
  checker.publish(c, TOPIC, 1);
  held[0](10);
  world.run(300);
  checker.publish(a, TOPIC, 1);
  world.run(3000);
  heal();
  const fault = () => checker.missing() ?? ringFault(world.brokers);
  world.until(() => !fault(), fault);
  checker.order.compare();
  return checker;
}

test.serial('a token that comes after the promise of a new ring orders nothing', (t) => {
  t.is(lateToken(t).missing(), undefined);
});

test.serial('the checker fails if voters go on in an epoch below their promise', (t) => {
  const { allows } = Vote.prototype;
  Vote.prototype.allows = () => true;
  t.teardown(() => Object.assign(Vote.prototype, { allows }));
  t.throws(() => lateToken(t), { message: /the order is broken: .* both have number 3/ });
});
