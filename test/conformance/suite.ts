import test from 'ava';
import { createScene } from './scene.ts';

// The chapters define cases, and an entry file says which brokers they run on. Cases share those brokers and run
// side by side, each with topics and client ids of its own.

const VERSIONS = {
  v31: { level: 3, name: '3.1' },
  v311: { level: 4, name: '3.1.1' },
  v5: { level: 5, name: '5.0' },
};

/** With all at once, the cases that involve a timer would measure the test's own load. */
const MAX_RUNNING = 32;

const waiting = [];
let running = 0;
let defined = 0;

/** `start` gives the clusters, each a list of brokers. */
export function runOn(start) {
  const teardowns = [];
  // A hook has no teardown of its own.
  const scope = { passed: true, teardown: (step) => teardowns.unshift(step) };
  test.before(async (t) => {
    t.context.clusters = await start(scope);
  });
  test.after.always(async () => {
    for (const step of teardowns) await step();
  });
}

/**
 * Defines a case once for each version that `citations` names, as in `{ v311: '3.1.2-6', v5: '3.1.2-4 3.2.2-2' }`.
 * A number with a dash is a normative statement of that version's OASIS standard, and one without is a section of it.
 * An empty string stands for what the standard leaves open and Skerry has decided.
 */
export function conforms(title, citations, run) {
  define(test, title, citations, run);
}

/** For a case that would hear the others. */
export function conformsAlone(title, citations, run) {
  define(test.serial, title, citations, run);
}

function define(declare, title, citations, run) {
  for (const [key, numbers] of Object.entries(citations)) {
    const { level, name } = VERSIONS[key];
    const number = defined++;
    declare(`${title} [${cite(name, numbers)}]`, (t) =>
      inTurn(async () => {
        const scene = createScene(t, t.context.clusters, level, number);
        await run(t, scene);
        t.deepEqual(scene.breaches(), []);
      }),
    );
  }
}

function cite(version, numbers) {
  if (numbers === '') return version;
  const names = numbers.split(' ').map((number) => (number.includes('-') ? `MQTT-${number}` : `section ${number}`));
  return `${version}: ${names.join(', ')}`;
}

async function inTurn(run) {
  if (running < MAX_RUNNING) running++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    await run();
  } finally {
    if (waiting.length > 0) waiting.shift()();
    else running--;
  }
}
