/** On Windows, SIGBREAK is Ctrl-Break, and SIGHUP says that the console is closing and the process has seconds left. */
const SIGNALS = process.platform === 'win32' ? ['SIGINT', 'SIGBREAK', 'SIGHUP'] : ['SIGINT', 'SIGTERM'];

/**
 * Aborts when the process is asked to end, with the signal's name as its reason. Further signals change nothing,
 * because one Ctrl-C often arrives twice: from the terminal, and passed on by a parent such as npm.
 */
export function stopSignal(controller = new AbortController()): AbortSignal {
  for (const name of SIGNALS) process.on(name, () => controller.abort(name));
  return controller.signal;
}
