/** A fault that the user can cure. Its message is one line: what happened, to what, and what to do. */
export class SetupError extends Error {
  override readonly name = 'SetupError';
}
