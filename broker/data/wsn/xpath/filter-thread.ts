import { parentPort } from 'node:worker_threads';
import { type Allowance, Meter, Overrun } from './allowance.ts';
import { Cache } from './cache.ts';
import { parseDocument, type XmlNode } from './document.ts';
import { passes } from './evaluate.ts';
import { CompiledFilter, type XPathFilter } from './filter.ts';

// The program of the thread that an `Evaluator` starts.

/** After this, the thread reports back, so that work that has come meanwhile can go first. */
const ROUND_MS = 5;

/** Whether a payload passes, or why that is not known. */
export type Verdict = boolean | { gaveUp: string };

export interface Job {
  payload: string;
  allowed: Allowance;
}

/** Some of one owner's work. */
export interface Turn {
  filters: XPathFilter[];
  jobs: Job[];
}

export interface Progress {
  /** Of the first so many jobs. */
  verdicts: Verdict[];
  /** Why the job after those was cut off, if it was. */
  overrun?: string;
  usedMs: number;
}

const compiled = new Cache(2 ** 20, (json) => new CompiledFilter(JSON.parse(json)));
const documents = new Cache(4 * 2 ** 20, (payload): XmlNode | Error => {
  try {
    return parseDocument(payload);
  } catch (error) {
    return error as Error;
  }
});

function judge(keys: string[], { payload, allowed }: Job): boolean {
  const root = documents.get(payload);
  if (root instanceof Error) throw root;
  const filters = keys.map((key) => compiled.get(key));
  return passes(filters, root, new Meter(allowed));
}

function take({ filters, jobs }: Turn, untilMs: number): Progress {
  const startMs = performance.now();
  const keys = filters.map((filter) => JSON.stringify(filter));
  const verdicts: Verdict[] = [];
  for (const job of jobs) {
    try {
      verdicts.push(judge(keys, job));
    } catch (error) {
      if (error instanceof Overrun) return { verdicts, overrun: error.message, usedMs: performance.now() - startMs };
      verdicts.push({ gaveUp: (error as Error).message });
    }
    if (performance.now() > untilMs) break;
  }
  return { verdicts, usedMs: performance.now() - startMs };
}

parentPort?.on('message', (round: Turn[]) => {
  const untilMs = performance.now() + ROUND_MS;
  const taken: Progress[] = [];
  for (const turn of round) {
    taken.push(take(turn, untilMs));
    if (performance.now() > untilMs) break;
  }
  parentPort?.postMessage(taken);
});
