import { oncePerTurn } from '../../wire/clock.ts';
import { quote } from '../../wire/quote.ts';
import type { Context } from '../context.ts';
import { ClientPermit } from './client-permit.ts';
import { Passwords } from './passwords.ts';
import type { Credentials, Denial, Login, Permit, Visitor } from './permit.ts';
import { Roster } from './roster.ts';

// The proofs of logins that no password made.
const ANONYMOUS_ALLOWED = 'anonymous';
const NO_USERS = 'no users';
const CERTIFICATE = 'certificate';

const CAUSES: Record<Denial, string> = {
  'bad-credentials': 'wrong user name or password',
  'not-authorized': 'anonymous clients are not let in: give it a user ("skerry user add"), or pass --allow-anonymous',
  'too-many-attempts': 'too many wrong passwords came from there, so it has to wait for up to a minute',
  busy: 'too many passwords are waiting to be checked, so it has to try again',
};

/** The users and rules that guard every door. */
export class Access {
  /** Told after a change of users or rules, so that doors can ask whether their logins still stand. */
  readonly watchers = new Set<() => void>();
  readonly roster: Roster;
  readonly #passwords: Passwords;

  constructor(
    readonly context: Context,
    private readonly allowAnonymous: boolean,
  ) {
    this.roster = new Roster(context.ledger);
    this.#passwords = new Passwords(context, this.roster);
    this.roster.changed = oncePerTurn(context.clock, () => {
      for (const watcher of this.watchers) watcher();
    });
  }

  /** Rises with every change of users or rules. */
  get revision(): number {
    return this.roster.revision;
  }

  get hasUsers(): boolean {
    return this.roster.hasUsers;
  }

  /** Answers at once where nothing has to be hashed. The result says that the client has gone. */
  login(credentials: Credentials, done: (outcome: Login | Denial) => void): (() => void) | undefined {
    const { address, username, password, certified } = credentials;
    const byPassword = this.hasUsers && username && password && !(certified && this.roster.user(certified));
    const answer = (outcome: Login | Denial): void => {
      if (typeof outcome === 'string') this.#report(address, username, byPassword ? undefined : certified, outcome);
      done(outcome);
    };
    if (!byPassword) return void answer(this.#withoutPassword(credentials));
    return this.#passwords.check(address, username, password, (outcome) => {
      if (typeof outcome === 'string') return answer(outcome);
      // The user may have changed while the hash was made.
      const login = { user: username, proof: outcome.proof };
      answer(this.stands(login) ? login : 'bad-credentials');
    });
  }

  /** For a door whose clients try without a login first, so that a refusal is not worth a line in the log. */
  loginAnonymously({ address, local }: Visitor): Login | Denial {
    return this.#withoutPassword({ address, local });
  }

  stands({ user, proof }: Login): boolean {
    if (user === null) return proof === ANONYMOUS_ALLOWED || !this.hasUsers;
    const current = this.roster.user(user);
    return current !== undefined && (proof === CERTIFICATE || proof === current.proof);
  }

  /** By the users as they are now. */
  isAdmin(login: Login): boolean {
    return login.user !== null && this.stands(login) && this.roster.user(login.user)?.admin === true;
  }

  permit(user: string | null, clientId: string): Permit {
    return new ClientPermit(this.roster, user, clientId);
  }

  #withoutPassword({ local, username, certified }: Credentials): Login | Denial {
    const named = certified !== undefined || Boolean(username);
    if (this.allowAnonymous && !named) return { user: null, proof: ANONYMOUS_ALLOWED };
    if (!this.hasUsers) return local || this.allowAnonymous ? { user: null, proof: NO_USERS } : 'not-authorized';
    if (certified === undefined) return named ? 'bad-credentials' : 'not-authorized';
    return this.roster.user(certified) ? { user: certified, proof: CERTIFICATE } : 'not-authorized';
  }

  #report(address: string, username: string | undefined, certified: string | undefined, denial: Denial): void {
    const name = certified ?? username;
    const as = name ? ` as ${quote(name)}` : '';
    const cause =
      certified === undefined
        ? CAUSES[denial]
        : 'no user has the name in its certificate: add one with "skerry user add NAME --no-password"';
    this.context.warnings.warn(`login ${denial} ${address}`, `refused a login${as} from ${address}: ${cause}`);
  }
}
