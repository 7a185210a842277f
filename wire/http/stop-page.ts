import { SetupError } from '../errors.ts';
import { spare } from '../net/listen.ts';
import { type Page, Refusal } from './api.ts';
import { isFromThisHost, type OperatorToken } from './operator.ts';

/** Has the process do as it does on SIGTERM, and resolves when it has nothing left to do but exit. */
export type StopProcess = () => Promise<void>;

/**
 * What `skerry stop` calls. It takes the operator's token and no login, since an administrator at another site could
 * not start the program again. `stop` is missing where the process is not Skerry's own.
 */
export function stopPage<Caller>(operator: OperatorToken, stop: StopProcess | undefined): Page<Caller> {
  return {
    async POST({ request: { headers, socket }, query }) {
      const { program } = operator;
      const token = /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
      if (!operator.matches(token ?? '')) {
        const details = operator.hint(isFromThisHost(socket));
        throw new Refusal(401, "this needs the operator's token", { 'www-authenticate': 'Bearer' }, details);
      }
      if ((query.get('program') ?? program) !== program) throw new SetupError(`it is a ${program}: check --port`);
      if (!stop) throw new SetupError(`this ${program} is embedded in another program: stop that`);
      spare(socket);
      await stop();
      return { stopped: program, pid: process.pid };
    },
  };
}
