const CHECKS = ['broker', 'interface', 'multicast', 'key', 'manager', 'links', 'clocks', 'disk'] as const;

export type CheckName = (typeof CHECKS)[number];

/** A `note` is about what may well be meant, and `skipped` says why a check does not apply. */
export type Verdict = 'ok' | 'note' | 'warning' | 'fault' | 'skipped';

export interface Finding {
  verdict: Verdict;
  text: string;
  cure: string | null;
}

/** The answer of `/api/doctor`. Every name in it is a user's text. */
export interface Report {
  /** No finding is a fault. */
  ok: boolean;
  /** At least one for each check. */
  findings: ({ check: CheckName } & Finding)[];
}

const MAX_NAMED = 5;

export const ok = (text: string): Finding => ({ verdict: 'ok', text, cure: null });
export const skipped = (text: string): Finding => ({ verdict: 'skipped', text, cure: null });
export const note = (text: string, cure: string): Finding => ({ verdict: 'note', text, cure });
export const warning = (text: string, cure: string): Finding => ({ verdict: 'warning', text, cure });
export const fault = (text: string, cure: string): Finding => ({ verdict: 'fault', text, cure });

/** Parts one of the broker's own messages, which end in a colon and their cure. */
export function fromProblem(verdict: Verdict, problem: string): Finding {
  const [, text = problem, cure = null] = /^(.*): ([^)]*(?:\(.*\).*)?)$/s.exec(problem) ?? [];
  return { verdict, text, cure };
}

export function orElse(findings: Finding[], otherwise: Finding): Finding[] {
  return findings.length > 0 ? findings : [otherwise];
}

export function reportOf(checks: Record<CheckName, Finding[]>): Report {
  const findings = CHECKS.flatMap((check) => checks[check].map((finding) => ({ check, ...finding })));
  return { ok: findings.every(({ verdict }) => verdict !== 'fault'), findings };
}

/** Names the first few. */
export function some(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
