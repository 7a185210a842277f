// Three sites each keep a copy of one value, and change it by compare-and-set, with no leader and no lock.
// All see the same proposals in the same order, and judge them by the same rule, so they cannot disagree.
// They begin together. One that came later would need a durable consumer, or another's value and version.
import { randomUUID } from 'node:crypto';
import { connect } from 'skerry/client';

const TOPIC = '$ordered/registers/berths';

async function openReplica(site) {
  const connection = await connect(process.argv[2]);
  const session = connection.createSession();
  const producer = session.createProducer(TOPIC);
  const verdicts = new Map();
  let [value, version] = [[], 0];

  const consumer = await session.createConsumer(TOPIC);
  consumer.setMessageListener(({ object: proposal, sequence }) => {
    // A value's version is its number in the sequence. Of all proposals to replace one version, the first wins.
    const won = proposal.replaces === version;
    if (won) [value, version] = [proposal.value, sequence];
    verdicts.get(proposal.id)?.(won);
    verdicts.delete(proposal.id);
  });

  /** Tells whether the value was still the one that this replica had when it asked. */
  async function compareAndSet(next) {
    const id = randomUUID();
    const verdict = new Promise((resolve) => verdicts.set(id, resolve));
    await producer.send(session.createObjectMessage({ id, replaces: version, value: next }));
    return verdict;
  }

  return { site, compareAndSet, read: () => value, close: () => connection.close() };
}

const BERTHS = 2;
const replicas = await Promise.all(['harbour', 'pilot', 'tower'].map(openReplica));

/** Whoever loses has seen the winner's value by then, and thinks again. */
async function book({ site, read, compareAndSet }) {
  while (read().length < BERTHS) if (await compareAndSet([...read(), site])) return true;
  return false;
}

const booked = await Promise.all(replicas.map(book));
console.log(
  `${replicas.length} sites want one of ${BERTHS} berths at once, and ${booked.filter(Boolean).length} get one`,
);

// A proposal goes through the sequence, so after its verdict a replica has all that came before it.
for (const replica of replicas) await replica.compareAndSet(replica.read());
const views = new Set(replicas.map(({ read }) => read().join(' and ')));
console.log(views.size === 1 ? 'all agree on who they are' : `they disagree: ${[...views].join(', ')}`);

await Promise.all(replicas.map(({ close }) => close()));
