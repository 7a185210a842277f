import type { Context } from '../context.ts';
import type { Credentials, Denial, Login, Permit } from './permit.ts';

const EVERYTHING: Permit = { mayPublish: () => true, mayReceive: () => true, maySubscribe: () => true };

/** The users and rules that guard every door. */
export class Access {
  /** Rises with every change of users or rules. */
  revision = 0;
  /** Told after such a change, so that doors can ask whether their logins still stand. */
  readonly watchers = new Set<() => void>();

  constructor(
    readonly context: Context,
    private readonly allowAnonymous: boolean,
  ) {}

  get hasUsers(): boolean {
    return false;
  }

  /** Answers at once where nothing has to be hashed. The result says that the client has gone. */
  login({ local }: Credentials, done: (outcome: Login | Denial) => void): (() => void) | undefined {
    done(local || this.allowAnonymous ? { user: null, proof: '' } : 'not-authorized');
    return undefined;
  }

  stands(_login: Login): boolean {
    return true;
  }

  permit(_user: string | null, _clientId: string): Permit {
    return EVERYTHING;
  }
}
