export function numbers(count, from = 0) {
  return Array.from({ length: count }, (_, index) => from + index);
}

/** The same as payloads. */
export function numerals(count, from = 0) {
  return numbers(count, from).map(String);
}
