import test from 'ava';
import { simulate } from '../../simulator/world.ts';

const KINDS = "('session', 'will', 'mourned')";
const keys = (host) => host.rows(`SELECT key FROM ledger WHERE kind IN ${KINDS}`).map(({ key }) => key);

/** Each client makes four entries, and leaves two of them behind. */
function churn(world, host, count) {
  const options = { will: { topic: 'passing', payload: 'gone' }, persistent: true, expiryS: 1 };
  const clients = Array.from({ length: count }, () => world.arrive(host, options));
  world.until(() => clients.every(({ connected }) => connected), 'the clients');
  for (const client of clients) client.leave();
  world.run(12_000);
}

test('of the client ids that have been used and given up, only the latest take room', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  world.client(a1, { id: 'stayer', persistent: true });
  churn(world, a1, 600);
  for (const host of [a1, a2]) t.true(keys(host).length <= 1001 && keys(host).includes('stayer'));
});

test('a member that is away learns of a withdrawn will, even from one that has never met it', (t) => {
  const world = simulate(t);
  const { a1, a2 } = world.build({ a: 2 });
  const device = world.client(a1, { id: 'device', will: { topic: 'state', payload: 'off', qos: 1 } });
  world.run(1000);
  a2.powerOff();
  device.leave();
  const a3 = world.host('a3', 'a').start();
  churn(world, a1, 300);
  a1.powerOff();
  world.run(3000);
  a2.start();
  world.run(3000);
  for (const host of [a2, a3]) {
    t.deepEqual(host.rows("SELECT kind FROM ledger WHERE key = 'device' AND length(value) > 0"), []);
  }
});

test('a broker that starts again and again leaves nothing in the ledger for each run', (t) => {
  const world = simulate(t);
  const { a1 } = world.build({ a: 1 });
  const authors = () => {
    a1.kill();
    a1.start();
    world.until(() => a1.broker.router.ready, 'a1 to be ready');
    world.run(500);
    return a1.rows('SELECT author FROM authors').length;
  };
  const first = authors();
  t.deepEqual([authors(), authors()], [first, first]);
});
