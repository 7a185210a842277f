import { median } from '../figures.ts';
import { runLoad } from '../load/load.ts';
import { withScope } from '../scope.ts';

const FULL = { rounds: 5, timing: { warmMs: 500, measureMs: 1000 } };
const SMOKE = { rounds: 1, timing: { warmMs: 10, measureMs: 50 } };
/** Node compiles the code that it finds hot, which takes a moment. */
const WARM_UP = [{ qos: 0 }, { qos: 1 }];

/** One contender's runs of one trial. Its figure is deliveries a second, or for a lone message microseconds. */
class Runs {
  results = [];
  /** Set if a peer lost or reordered messages in any run. */
  failure;

  constructor(readonly lone) {}

  get figures() {
    return this.results.map((result) => (this.lone ? result.latencyUs : result.perSecond));
  }

  get figure() {
    return median(this.figures);
  }

  get generatorCores() {
    return median(this.results.map((result) => result.generatorCores));
  }
}

/**
 * Each round starts all contenders afresh, and gives them each load in turn, another one first each time. So whatever
 * else the machine does hits all alike. Gives each trial with its `runs`, by contender.
 */
export async function race({ contenders, trials }, smoke) {
  const { rounds, timing } = smoke ? SMOKE : FULL;
  const names = Object.keys(contenders);
  const outcomes = trials.map((trial) => {
    const entrants = names.filter((name) => !trial.skips?.includes(name));
    return { ...trial, runs: new Map(entrants.map((name) => [name, new Runs(trial.load.ahead === 1)])) };
  });
  for (let round = 0; round < rounds; round++) {
    await withScope(async (scope) => {
      const started = new Map(await Promise.all(names.map(async (name) => [name, await contenders[name](scope)])));
      for (const contender of started.values()) {
        for (const load of WARM_UP) await runLoad(contender, { ...trials[0].load, ...timing, ...load, measureMs: 0 });
      }
      for (const { name: trial, load, runs } of outcomes) {
        const entrants = [...runs.keys()];
        for (const turn of entrants.keys()) {
          const name = entrants[(turn + round) % entrants.length];
          await run(started.get(name), { ...timing, ...load }, runs.get(name), `${name}, ${trial}`);
        }
      }
    });
  }
  return outcomes;
}

async function run(contender, load, runs, title) {
  try {
    runs.results.push(await runLoad(contender, load));
  } catch (error) {
    if (!contender.peer) throw new Error(`${title}: ${error.message}`);
    runs.failure = `${title}: ${error.message}`;
  }
}
