/** Whether a name fits a pattern such as `ship-*`, in which a `*` stands for any text. */
export function fits(pattern: string, name: string): boolean {
  const [first = '', ...rest] = pattern.split('*');
  const last = rest.pop();
  if (last === undefined) return name === first;
  let offset = first.length;
  for (const part of rest) {
    const found = name.indexOf(part, offset);
    if (found < 0) return false;
    offset = found + part.length;
  }
  return name.startsWith(first) && name.endsWith(last) && offset <= name.length - last.length;
}
