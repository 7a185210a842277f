// Prints the outcomes that race.ts gives.
import { printTable, rounded, thousands } from '../figures.ts';

export function printOneBroker(outcomes) {
  const rows = outcomes.map((trial) => ({
    ...figuresOf(trial),
    'To the best peer': ratio(trial, bestPeer(trial), trial.aim),
    "Skerry's runs": range(trial.runs.get('Skerry')),
    'Generator busy': `${Math.round(100 * trial.runs.get('Skerry').generatorCores)}%`,
  }));
  printTable('One broker, in deliveries a second', rows);
}

/** `aims` are by peer. */
export function printTwoSites(outcomes, aims) {
  const ratios = (trial) =>
    Object.entries(aims).map(([peer, aim]) => {
      const runs = trial.runs.get(peer);
      return [`To ${peer}`, ratio(trial, runs, runs.lone ? undefined : aim)];
    });
  printTable(
    'Across two sites',
    outcomes.map((trial) => ({ ...figuresOf(trial), ...Object.fromEntries(ratios(trial)) })),
  );
}

export function printPaths(title, outcomes) {
  const figures = (path) => outcomes.map(({ name, runs }) => [name, show(runs.get(path))]);
  printTable(
    title,
    [...outcomes[0].runs.keys()].map((path) => ({ Path: path, ...Object.fromEntries(figures(path)) })),
  );
}

export function show({ figure, lone }) {
  if (Number.isNaN(figure)) return 'failed';
  if (!lone) return thousands(figure);
  return figure < 1000 ? `${rounded(figure)} µs` : `${rounded(figure / 1000)} ms`;
}

function range({ figures, lone }) {
  return [Math.min(...figures), Math.max(...figures)].map((figure) => show({ figure, lone })).join(' to ');
}

function figuresOf({ name, runs }) {
  return { Load: name, ...Object.fromEntries([...runs].map(([contender, own]) => [contender, show(own)])) };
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
