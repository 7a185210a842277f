import test from 'ava';
import { Acknowledgements } from '../../broker/data/mqtt/acknowledgements.ts';
import { Tracker } from '../../broker/data/services/tracker.ts';
import { ReliableOrigin } from '../../broker/routing/streams/reliable-origin.ts';
import { Sequencer } from '../../broker/routing/streams/sequencer.ts';
import { Bridges } from './bridges.ts';
import { Delivery } from './delivery.ts';
import { FAULTS } from './faults.ts';
import { Fleet } from './fleet.ts';
import { LANE_FAULTS } from './lane-faults.ts';
import { Ordered } from './ordered.ts';
import { Orders } from './orders.ts';
import { Services } from './services.ts';

const SEEDS = Array.from({ length: 24 }, (_, index) => index + 1);

/** A kill then often comes between a publish and its sync. */
class SlowDisks extends Delivery {
  populate(host) {
    host.syncMs = 300;
    super.populate(host);
  }
}

function run(seed, Kind = Delivery, withLanes = false) {
  const storm = Object.assign(new Kind(seed), { withLanes });
  try {
    storm.run();
    return storm;
  } finally {
    storm.world.close();
  }
}

function without(t, prototype, method, replace) {
  const original = prototype[method];
  prototype[method] = replace(original);
  t.teardown(() => Object.assign(prototype, { [method]: original }));
}

test.serial('retained messages, wills and shared groups come right after every storm', (t) => {
  const storms = [...SEEDS.slice(0, 6), 250, 5026, 5082].map((seed) => run(seed, Fleet));
  t.true(storms.reduce((sum, { owedCount }) => sum + owedCount, 0) > 1000);
});

test.serial('transactions, priorities, delays and selectors come right after every storm', (t) => {
  const storms = [39, 156].map((seed) => run(seed, Orders));
  t.true(storms.reduce((sum, { owedCount }) => sum + owedCount, 0) > 1000);
});

test.serial('a bridge loses nothing and makes no echo in any storm', (t) => {
  const storms = SEEDS.slice(0, 6).map((seed) => run(seed, Bridges));
  t.true(storms.reduce((sum, { owedCount }) => sum + owedCount, 0) > 1000);
});

test.serial('a message to a service is handled once or told of, and presence comes right, after every storm', (t) => {
  const storms = [...SEEDS.slice(0, 6), 308].map((seed) => run(seed, Services));
  t.true(storms.reduce((sum, { owedCount }) => sum + owedCount, 0) > 1000);
});

test.serial('ordered topics keep one sequence through every storm', (t) => {
  const storms = SEEDS.slice(0, 16).map((seed) => run(seed, Ordered));
  t.true(storms.reduce((sum, { owedCount }) => sum + owedCount, 0) > 1000);
});

test.serial('every kind of storm is weathered with lanes that crash, hang and change', (t) => {
  const kinds = [Delivery, Delivery, Delivery, Fleet, Orders, Bridges, Services, Ordered];
  const faults = kinds.flatMap((Kind, index) => run(SEEDS[index], Kind, true).faults);
  for (const fault of Object.keys(LANE_FAULTS)) t.true(faults.includes(fault), fault);
});

test.serial('the checker fails if senders are not told of a lost broker', (t) => {
  without(t, Tracker.prototype, 'tick', () => () => {});
  t.throws(() => SEEDS.map((seed) => run(seed, Services)), { message: /^seed \d+.* is lost/ });
});

test.serial('the promises hold through every kind of fault', (t) => {
  const storms = SEEDS.map((seed) => run(seed));
  t.deepEqual([...new Set(storms.flatMap(({ faults }) => faults))].sort(), Object.keys(FAULTS).sort());
  t.true(storms.reduce((sum, { checker }) => sum + checker.owedCount, 0) > 10_000);
  for (const counter of [
    'repaired',
    'resentDatagrams',
    'copiesRelayed',
    'skipped',
    'refused',
    'unconfirmedSubscriptions',
  ]) {
    t.true(
      storms.some(({ world }) => world.brokers.some(({ counters }) => counters[counter] > 0)),
      `${counter} was reached`,
    );
  }
});

test.serial('a seed replays the same run', (t) => {
  t.deepEqual(run(7).world.log, run(7).world.log);
});

test.serial('the checker fails without deduplication', (t) => {
  without(
    t,
    Sequencer.prototype,
    'accept',
    (accept) =>
      function (piece) {
        if (piece.first + piece.count - 1 <= this.cursor) this.deliver(piece.messages, true);
        else accept.call(this, piece);
      },
  );
  t.throws(() => SEEDS.map((seed) => run(seed)), { message: /^seed \d+.* is doubled/ });
});

test.serial('the checker fails without the sync before the acknowledgement', (t) => {
  without(
    t,
    Acknowledgements.prototype,
    'behindDisk',
    (behindDisk) =>
      function () {
        return behindDisk.call(this, false);
      },
  );
  t.throws(() => SEEDS.map((seed) => run(seed, SlowDisks)), { message: /^seed \d+.* is lost/ });
});

test.serial('the checker fails without repair', (t) => {
  without(t, ReliableOrigin.prototype, 'asked', () => () => {});
  t.throws(() => SEEDS.map((seed) => run(seed)), { message: /^seed \d+.* is lost/ });
});
