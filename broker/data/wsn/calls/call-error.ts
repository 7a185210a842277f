/**
 * - `forbidden`: the URL or the policy rules it out. Nothing was sent.
 * - `unresolved`: the name has no address right now. Nothing was sent.
 * - `failed`: no whole answer came. The request may have arrived.
 * - `aborted`: by the call's signal, or by `close`. The request may have arrived.
 */
export type CallFailure = 'forbidden' | 'unresolved' | 'failed' | 'aborted';

const ADVICE: Record<CallFailure, string> = {
  forbidden: ': give another address',
  unresolved: ': check the name',
  failed: ': check the service at that address',
  aborted: '',
};

export class CallError extends Error {
  override readonly name = 'CallError';

  constructor(
    readonly kind: CallFailure,
    called: string,
    readonly reason: string,
  ) {
    super(`${kind === 'forbidden' ? 'the broker may not' : 'cannot'} call ${called} (${reason})${ADVICE[kind]}`);
  }
}
