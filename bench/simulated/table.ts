import { megabytes, printTable, rounded } from '../figures.ts';

const bytes = (count) => `${rounded(Math.round(count))} B`;
export const rate = (count) => `${bytes(count)}/s`;
export const cost = ({ link, lan }) => `${bytes(link)} a link, ${bytes(lan)} a LAN`;

/** A column for each run. A row is a name, how to read it from a run, and the aim. */
export function printRuns(title, rows, runs) {
  const heading = ({ clusters, members }) => `${rounded(clusters * members)} brokers in ${clusters} clusters`;
  printTable(
    title,
    [...rows, ["The simulator's memory", (run) => megabytes(run.peakBytes)]].map(([name, read, aim]) => ({
      Simulated: name,
      ...Object.fromEntries(runs.map((run) => [heading(run.size), read(run)])),
      Aim: aim,
    })),
  );
}
