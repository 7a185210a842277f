import type { FiguresView, NetworkView } from '../../../../wire/http/views.ts';
import { formatSeconds } from '../../../../wire/program/units.ts';
import { count, type Finding, ok, orElse, skipped, some, warning } from '../report.ts';

const TOLERATED_MS = 2000;
const EFFECT =
  "delivery does not depend on it, but logs, clients' timestamps, certificates and SOAP termination times do";
const CURE = 'turn time synchronisation (NTP) on';

export interface Surveyed extends FiguresView {
  name: string;
}

/** The other brokers that are in reach and have answered. */
export function surveyed({ viewer, clusters }: NetworkView): Surveyed[] {
  return clusters
    .filter(({ reachable }) => reachable)
    .flatMap(({ name: cluster, members }) =>
      members.flatMap(({ name, figures }) =>
        figures && (cluster !== viewer?.cluster || name !== viewer.broker)
          ? { ...figures, name: `${cluster}/${name}` }
          : [],
      ),
    );
}

export function checkClocks(view: NetworkView): Finding[] {
  // A reply that took long says little, unless the clock is off by more still.
  const others = surveyed(view).filter((other) => other.clockErrorMs < TOLERATED_MS || differs(other, 0));
  const members = view.clusters.flatMap((cluster) => (cluster.reachable ? cluster.members : []));
  const unknown = members.length - 1 - others.length;
  const findings = others.length > 0 ? compare(others) : [];
  if (unknown > 0) findings.push(skipped(`${count(unknown, 'broker')} did not answer in time: try again in a while`));
  return orElse(findings, skipped('there is no other broker to compare with'));
}

function compare(others: Surveyed[]): Finding[] {
  const off = others.filter((other) => differs(other, 0));
  const [first] = off;
  if (!first) return [ok(`within ${TOLERATED_MS / 1000} s of ${count(others.length, 'other broker')}`)];
  const agreeing = others.filter((other) => !differs(other, first.clockOffsetMs));
  if (agreeing.length > 1 && agreeing.length === others.length) {
    const text = `this host's clock is ${describe(-first.clockOffsetMs)} all ${others.length} others: ${EFFECT}`;
    return [warning(text, `${CURE} here`)];
  }
  const list = some(off.map(({ name, clockOffsetMs }) => `${name} is ${describe(clockOffsetMs)} this host`));
  return [warning(`the clock of ${list}: ${EFFECT}`, `${CURE} there and here`)];
}

function differs({ clockOffsetMs, clockErrorMs }: Surveyed, fromMs: number): boolean {
  return Math.abs(clockOffsetMs - fromMs) > TOLERATED_MS + clockErrorMs;
}

function describe(offsetMs: number): string {
  return `${formatSeconds(Math.abs(offsetMs) / 1000)} ${offsetMs > 0 ? 'ahead of' : 'behind'}`;
}
