export function median(numbers) {
  const sorted = numbers.toSorted((one, other) => one - other);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export function percentile(numbers, percent) {
  return numbers.toSorted((one, other) => one - other)[Math.ceil((numbers.length * percent) / 100) - 1];
}

/** To three significant digits, since no run repeats more of them. */
export function rounded(number) {
  return number.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export function megabytes(bytes) {
  return `${rounded(bytes / 1e6)} MB`;
}

export function seconds(ms) {
  return `${rounded(ms / 1000)} s`;
}

export function thousands(number) {
  return `${rounded(number / 1000)}k`;
}

/** Prints Markdown. Each row is an object, whose keys are the headings. */
export function printTable(title, rows) {
  const headings = [...new Set(rows.flatMap(Object.keys))];
  const cells = [headings, ...rows.map((row) => headings.map((heading) => String(row[heading] ?? '')))];
  const widths = headings.map((_, column) => Math.max(...cells.map((line) => line[column].length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  const lines = cells.map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`);
  console.log(`\n${title}\n\n${lines.join('\n')}`);
}
