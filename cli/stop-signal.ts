/**
 * Aborts when the process is asked to end, with the signal's name as its reason. Further signals change nothing,
 * because one Ctrl-C often arrives twice: from the terminal, and passed on by a parent such as npm.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => controller.abort(name));
  return controller.signal;
}
