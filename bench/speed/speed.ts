// Skerry beside other brokers: alone, and across two sites.
import { writeFileSync } from 'node:fs';
import { printTable } from '../figures.ts';
import { drawChart } from './chart.ts';
import { describeMachine } from './machine.ts';
import { race } from './race.ts';
import { printOneBroker, printTwoSites, show } from './tables.ts';
import { ONE_BROKER, TWO_SITES } from './trials.ts';

export async function measure({ smoke, chart }) {
  printTable('The machine', await describeMachine());
  const alone = await race(ONE_BROKER, smoke);
  printOneBroker(alone);
  const across = await race(TWO_SITES, smoke);
  printTwoSites(across, TWO_SITES.aims);

  for (const { runs } of [...alone, ...across]) {
    for (const { failure } of runs.values()) if (failure) console.log(`\nA run was left out. ${failure}.`);
  }
  const sites = across.map((trial) => ({ ...trial, name: `Two sites, ${trial.name}` }));
  const charted = [...alone.filter(({ aim }) => aim), ...sites].filter(({ load }) => load.ahead !== 1);
  writeFileSync(chart, drawChart(charted.map(barsOf)));
  console.log(`\nThe chart is in ${chart}.`);
}

function barsOf({ name, runs }) {
  const brokers = [...runs].filter(([contender, { results }]) => contender !== 'Ceiling' && results.length > 0);
  return { name, bars: brokers.map(([label, own]) => ({ label, value: own.figure, text: show(own) })) };
}
