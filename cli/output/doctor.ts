import { count, type Report, type Verdict } from '../../broker/admin/doctor/report.ts';
import { printable } from './printable.ts';
import { formatTable } from './table.ts';

const LABELS: Record<Verdict, string> = { ok: 'ok', note: 'note', warning: 'WARNING', fault: 'FAULT', skipped: 'n/a' };

/** The widest check and label, and the gaps. */
const MARGIN = 20;
const NARROWEST = 30;

/** Only a terminal has `columns`. Elsewhere each finding keeps to one line. */
export function formatReport({ findings }: Report, columns?: number): string {
  const rows = findings.flatMap(({ check, verdict, text, cure }) =>
    [text, ...(cure === null ? [] : [`cure: ${cure}`])]
      .flatMap((paragraph) => (columns ? wrap(printable(paragraph), Math.max(NARROWEST, columns - MARGIN)) : paragraph))
      .map((line, index) => (index === 0 ? [check, LABELS[verdict], line] : ['', '', line])),
  );
  const totals = (['fault', 'warning'] as const).flatMap((kind) => {
    const { length } = findings.filter(({ verdict }) => verdict === kind);
    return length > 0 ? count(length, kind) : [];
  });
  return `${formatTable(rows)}\n\n${totals.join(', ') || 'no fault found'}`;
}

function wrap(text: string, width: number): string[] {
  return text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g')) ?? [''];
}
