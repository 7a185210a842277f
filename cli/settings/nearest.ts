/** The known name that a mistyped or shortened one most likely meant, if any is close. */
export function nearest(name: string, known: string[]): string | undefined {
  const typed = name.toLowerCase();
  return known
    .map((candidate) => ({ candidate, edits: editDistance(typed, candidate.toLowerCase()) }))
    .filter(({ candidate, edits }) => edits <= 2 || candidate.toLowerCase().includes(typed))
    .sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

function editDistance(from: string, to: string): number {
  const row = Array.from({ length: to.length }, (_, index) => index + 1);
  let last = to.length;
  for (const [rowIndex, letter] of [...from].entries()) {
    let diagonal = rowIndex;
    last = rowIndex + 1;
    for (const [column, above] of row.entries()) {
      last = Math.min(above + 1, last + 1, diagonal + (letter === to[column] ? 0 : 1));
      row[column] = last;
      diagonal = above;
    }
  }
  return last;
}
