/** Asserts that a command failed with one line, and no stack, that matches all of `patterns`. */
export function assertRefused(t, { code, stderr }, ...patterns) {
  t.regex(stderr, /^error: [^\n]+\n$/);
  for (const pattern of patterns) t.regex(stderr, pattern);
  t.is(code, 1);
}
