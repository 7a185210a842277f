// Whether memory and disk stay level under steady traffic, while clients come and go under ever-new names.
import { setTimeout as sleep } from 'node:timers/promises';
import { createNetwork, untilFormed } from '../../test/support/processes.ts';
import { median, megabytes, printTable, rounded } from '../figures.ts';
import { withScope } from '../scope.ts';
import { cpuMs, diskBytes, residentBytes } from '../usage.ts';
import { Churn } from './churn.ts';
import { bytesPerDeletion, countRows, DELETIONS } from './rows.ts';
import { SteadyTraffic } from './steady-traffic.ts';

const SOAK_MS = 20 * 60_000;
const STEP_MS = 100;
const SAMPLES = 240;
const MESSAGES_PER_STEP = 2;
const VISITS_PER_STEP = 2;
/**
 * A figure is level if its peak in the second half is above that in the first by less than this share. Memory swings by
 * a quarter between two collections of garbage, which are minutes apart, so a slope says less.
 */
const LEVEL = 0.05;

export async function measure({ smoke }) {
  await withScope(async (scope) => {
    const network = await createNetwork(scope);
    const [manager, ...brokers] = await Promise.all([
      network.manager(),
      ...['a1', 'a2', 'b1'].map((name) => network.broker(name)),
    ]);
    await untilFormed(brokers);
    const servers = [...brokers, manager];
    const durationMs = smoke ? 1000 : SOAK_MS;
    const traffic = await SteadyTraffic.connect(scope, brokers);
    const churn = new Churn(brokers, smoke);

    const samples = [];
    const usedMs = () => [process, ...servers].reduce((sum, one) => sum + cpuMs(one), 0);
    const [beganAtMs, usedBeforeMs] = [performance.now(), usedMs()];
    const elapsedMs = () => performance.now() - beganAtMs;
    for (let dueMs = STEP_MS; dueMs <= durationMs; dueMs += STEP_MS) {
      traffic.publish(MESSAGES_PER_STEP);
      churn.admit(VISITS_PER_STEP);
      await sleep(Math.max(0, dueMs - elapsedMs()));
      if (samples.length < (SAMPLES * dueMs) / durationMs) samples.push(new Map(servers.map(sample)));
    }
    const cores = (usedMs() - usedBeforeMs) / elapsedMs();
    await Promise.all([traffic.finish(), churn.finish()]);

    printCourses(
      `${rounded(durationMs / 60_000)} minutes, ${rounded(traffic.deliveries)} numbered deliveries and ` +
        `${rounded(churn.connections)} passing connections, on ${rounded(cores)} of a core ` +
        `(aim: level, which is a peak in the second half under ${100 * LEVEL}% above that in the first)`,
      samples,
      brokers,
      manager,
    );
    printRows(samples, brokers);
  });
}

function sample(server) {
  const rows = server.cluster && countRows(server);
  return [server, { memory: residentBytes(server), disk: diskBytes(server), rows }];
}

function printCourses(title, samples, brokers, manager) {
  const row = (server, figure, read) => ({
    Figure: `${server.name}, ${figure}`,
    ...course(samples.map((all) => read(all.get(server)))),
  });
  const withoutDeletions = (broker) => {
    const bytes = bytesPerDeletion(broker);
    const figure = `disk less ${rounded(bytes)} B for each deleted retained topic`;
    return row(broker, figure, ({ disk, rows }) => disk - bytes * (rows[DELETIONS] ?? 0));
  };
  printTable(title, [
    ...[...brokers, manager].map((server) => row(server, 'memory', ({ memory }) => memory)),
    ...[...brokers, manager].map((server) => row(server, 'disk', ({ disk }) => disk)),
    ...brokers.map(withoutDeletions),
  ]);
}

/** A slow leak shows here long before it shows in the size of the file. */
function printRows(samples, brokers) {
  const tables = new Set(samples.flatMap((all) => brokers.flatMap((broker) => Object.keys(all.get(broker).rows))));
  const most = (broker, table, quarter) =>
    Math.max(...partOf(samples, (quarter - 1) / 4, quarter / 4).map((all) => all.get(broker).rows[table] ?? 0));
  const cell = (broker, table) => [broker.name, [2, 3, 4].map((quarter) => most(broker, table, quarter)).join(', ')];
  printTable(
    'The most rows in the second, third and fourth quarter',
    [...tables]
      .sort()
      .map((table) => ({ Table: table, ...Object.fromEntries(brokers.map((one) => cell(one, table))) })),
  );
}

function partOf(list, from, to) {
  return list.slice(Math.floor(from * list.length), Math.ceil(to * list.length));
}

function course(bytes) {
  const part = (from, to) => partOf(bytes, from, to);
  const half = part(0.5, 1);
  const peaks = [part(0, 0.5), half].map((some) => Math.max(...some));
  return {
    'After a tenth': megabytes(part(0, 0.1).at(-1)),
    ...Object.fromEntries([1, 2, 3, 4].map((n) => [`Quarter ${n}`, megabytes(median(part((n - 1) / 4, n / 4)))])),
    'Slope over the second half': `${((slope(half) * half.length) / 1e6).toFixed(2)} MB`,
    'Peak of each half': peaks.map(megabytes).join(', '),
    Level: peaks[1] < (1 + LEVEL) * peaks[0] ? 'yes' : 'no',
  };
}

/** Of the line with the least squares, from one number to the next. */
function slope(numbers) {
  const offsets = numbers.map((_, index) => index - (numbers.length - 1) / 2);
  const weigh = (values) => values.reduce((sum, value, index) => sum + value * offsets[index], 0);
  return weigh(numbers) / weigh(offsets);
}
