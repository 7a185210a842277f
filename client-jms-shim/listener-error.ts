import { ListenerError } from './errors.ts';

/** For the application's own code that has thrown. `outcome` says what became of its work. */
export function listenerError(who: string, cause: unknown, outcome: string): ListenerError {
  const what = cause instanceof Error ? ` "${cause.message}"` : '';
  return new ListenerError(`${who} threw${what}, ${outcome}: catch it there`, { cause });
}
