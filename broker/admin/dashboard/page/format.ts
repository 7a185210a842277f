const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const ROUGH = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB'];
const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

export function number(value: number): string {
  return Math.abs(value) < 10 ? ROUGH.format(Math.round(value * 10) / 10) : WHOLE.format(value);
}

export function count(value: number, noun: string): string {
  return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

export function bytes(value: number): string {
  const power = BYTE_UNITS.findLastIndex((_, power) => power === 0 || Math.round(value / 1000 ** (power - 1)) >= 1000);
  return `${number(value / 1000 ** power)} ${BYTE_UNITS[power]}`;
}

export function duration(ms: number): string {
  const [unit, unitMs] = TIME_UNITS.find(([, unitMs]) => ms >= 2 * unitMs) ?? ['ms', 1];
  return `${number(ms / unitMs)} ${unit}`;
}

export function roundTrip(ms: number): string {
  return ms < 1 ? '<1 ms' : duration(ms);
}

/** In the browser's time zone, with the date unless that is today. */
export function time(atMs: number): string {
  const date = new Date(atMs);
  const day = date.toDateString() === new Date().toDateString() ? {} : ({ month: 'short', day: 'numeric' } as const);
  return date.toLocaleString('en-GB', { ...day, hour: '2-digit', minute: '2-digit', second: '2-digit' });
}

/** For the broker's messages, which are clauses. */
export function sentence(clause: string): string {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
}
