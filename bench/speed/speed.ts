import { writeFileSync } from 'node:fs';
import { printTable, rounded } from '../figures.ts';
import { drawChart } from './chart.ts';
import { describeMachine } from './machine.ts';
import { race } from './race.ts';
import { ONE_BROKER, PATHS, TWO_SITES } from './trials.ts';

const FULL = { rounds: 5, timing: { warmMs: 500, measureMs: 1000 } };
const SMOKE = { rounds: 1, timing: { warmMs: 10, measureMs: 50 } };

export async function measure({ smoke, chart }) {
  const pace = smoke ? SMOKE : FULL;
  printTable('The machine', await describeMachine());

  const alone = await race(ONE_BROKER, pace);
  printTable(
    'One broker, in deliveries a second',
    alone.map((trial) => ({
      ...figuresOf(trial),
      'To the best peer': ratio(trial, bestPeer(trial), trial.aim),
      'Generator busy': `${Math.round(100 * trial.runs.get('Skerry').generatorCores)}%`,
    })),
  );

  const across = await race(TWO_SITES, pace);
  const ratios = (trial) =>
    Object.entries(TWO_SITES.aims).map(([peer, aim]) => {
      const runs = trial.runs.get(peer);
      return [`To ${peer}`, ratio(trial, runs, runs.lone ? undefined : aim)];
    });
  printTable(
    'Across two sites',
    across.map((trial) => ({ ...figuresOf(trial), ...Object.fromEntries(ratios(trial)) })),
  );

  const paths = await race(PATHS, pace);
  printTable(
    "Skerry's paths",
    Object.keys(PATHS.contenders).map((path) => ({
      Path: path,
      ...Object.fromEntries(paths.map(({ name, runs }) => [name, show(runs.get(path))])),
    })),
  );

  for (const { runs } of [...alone, ...across]) {
    for (const { failure } of runs.values()) if (failure) console.log(`\nA run was left out. ${failure}.`);
  }
  const sites = across.map((trial) => ({ ...trial, name: `Two sites, ${trial.name}` }));
  const charted = [...alone.filter(({ aim }) => aim), ...sites].filter(({ load }) => load.ahead !== 1);
  writeFileSync(chart, drawChart(charted.map(barsOf)));
  console.log(`\nThe chart is in ${chart}.`);
}

function show({ figure, lone }) {
  if (Number.isNaN(figure)) return 'failed';
  if (!lone) return `${rounded(figure / 1000)}k`;
  return figure < 1000 ? `${rounded(figure)} µs` : `${rounded(figure / 1000)} ms`;
}

function figuresOf({ name, runs }) {
  return { Load: name, ...Object.fromEntries([...runs].map(([contender, own]) => [contender, show(own)])) };
}

function barsOf({ name, runs }) {
  const brokers = [...runs].filter(([contender, { results }]) => contender !== 'Ceiling' && results.length > 0);
  return { name, bars: brokers.map(([label, own]) => ({ label, value: own.figure, text: show(own) })) };
}

function bestPeer({ runs }) {
  const peers = [...runs].filter(([name, { results }]) => !['Skerry', 'Ceiling'].includes(name) && results.length > 0);
  const sorted = peers.map(([, own]) => own).sort((one, other) => one.figure - other.figure);
  return sorted.at(runs.get('Skerry').lone ? 0 : -1);
}

function ratio({ runs }, peer, aim) {
  if (!peer?.results.length) return '';
  const times = runs.get('Skerry').figure / peer.figure;
  const shown = `${times.toFixed(1)}×`;
  if (aim === undefined) return shown;
  const reached = peer.lone ? times <= aim : times >= aim;
  return `${shown} (${reached ? 'aim' : 'MISSES'} ${peer.lone ? '≤' : '≥'} ${aim})`;
}
