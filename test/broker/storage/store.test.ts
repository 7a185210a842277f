import test from 'ava';
import { Store } from '../../../broker/storage/store.ts';
import { Process, Timeline } from '../../simulator/time.ts';

const SYNC_MS = 20;

/** A store that has seen how long a sync takes. `commits` lists when each later one began, and what it held. */
function slowStore() {
  const timeline = new Timeline();
  const commits = [];
  const commit = (writes, done) => {
    commits.push([timeline.nowMs - SYNC_MS, ...writes.flat()]);
    timeline.after(SYNC_MS, done);
  };
  const store = new Store(new Process(timeline), { commit, spareBytes: 1e9 }, {});
  store.write('first');
  timeline.run(SYNC_MS);
  commits.length = 0;
  return { timeline, store, commits, progress: () => store.withNextCommit(() => store.write('progress')) };
}

test('progress shares the commit of a message that comes soon, and does not hold it up', (t) => {
  const { timeline, store, commits, progress } = slowStore();
  progress();
  timeline.run(5);
  store.write('message');
  timeline.run(1000);
  t.deepEqual(commits, [[5, 'message', 'progress']]);
});

test('progress is committed by itself after the length of a sync', (t) => {
  const { timeline, commits, progress } = slowStore();
  progress();
  timeline.run(1000);
  t.deepEqual(commits, [[SYNC_MS, 'progress']]);
});

test('progress is committed at once for whoever waits for it', (t) => {
  const { timeline, store, commits, progress } = slowStore();
  progress();
  store.whenSynced(() => commits.push('synced'));
  timeline.run(SYNC_MS);
  t.deepEqual(commits, [[0, 'progress'], 'synced']);
});
