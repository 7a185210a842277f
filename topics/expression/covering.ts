// Both functions take filters as a Path gives them: never `+/#`, and one that starts with `$` only with its like.

/** Whether `wide` matches every topic that `narrow` does. */
export function covers(wide: string, narrow: string): boolean {
  const levels = wide.split('/');
  const others = narrow.split('/');
  for (const [at, level] of levels.entries()) {
    if (level === '#') return true;
    const other = others[at];
    if (other === undefined || other === '#' || (level !== '+' && level !== other)) return false;
  }
  return levels.length === others.length;
}

/** The narrowest filter that covers all of these. */
export function coverOf(filters: readonly string[]): string {
  const rows = filters.map((filter) => filter.split('/'));
  const cover: string[] = [];
  for (let at = 0; cover.at(-1) !== '#' && rows.some((row) => at < row.length); at++) {
    const column = rows.map((row) => row[at] ?? '#');
    if (column.includes('#')) cover.push('#');
    else cover.push(column.every((level) => level === column[0]) ? (column[0] as string) : '+');
  }
  const filter = cover.join('/');
  return filter === '+/#' ? '#' : filter;
}
