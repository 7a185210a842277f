import { SetupError } from '../../../wire/errors.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { checkDisks } from './checks/disk.ts';
import { checkKeyFile } from './checks/key-file.ts';
import { count, type Finding, fromProblem, ok, type Report, reportOf, skipped, some, warning } from './report.ts';

/** What a manager's HTTP port has shown. */
export interface ManagerFacts {
  root: string | null;
  clusters: { name: string; address: string; parent: string | null; connected: boolean }[];
  /** It has turned calls away while it was watched. */
  refusing: boolean;
}

/** A finding in place of the facts says that the manager is silent. `broker` is what is known of this host's. */
export async function examineManagerHost(
  facts: ManagerFacts | Finding,
  settings: { keyFile?: string; data: string } | undefined,
  broker = skipped('this is about the manager; to check a broker that should run here too, pass its --config'),
): Promise<Report> {
  const elsewhere = [skipped('run "skerry doctor" on the host of a broker')];
  const unknown = skipped("pass the manager's --config or flags on its host");
  // Without a key file, the settings are only the defaults.
  const key = settings?.keyFile === undefined ? [] : checkOwnKey(settings.keyFile);
  if ('refusing' in facts && facts.refusing) {
    const cure = "the manager's log names the hosts: copy its key file there";
    key.push(warning('the manager is refusing calls that have a wrong key', cure));
  }
  return reportOf({
    broker: [broker],
    interface: elsewhere,
    multicast: elsewhere,
    key: key.length > 0 ? key : [unknown],
    manager: 'clusters' in facts ? checkRegistry(facts) : [facts],
    links: elsewhere,
    clocks: elsewhere,
    disk: settings?.keyFile ? await checkDisks(settings.data) : [unknown],
  });
}

function checkOwnKey(file: string): Finding[] {
  try {
    return [ok(new Keyring(file).first.fingerprint), ...checkKeyFile(file)];
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return [fromProblem('fault', error.message)];
  }
}

function checkRegistry({ root, clusters }: ManagerFacts): Finding[] {
  const absent = clusters.filter(({ connected }) => !connected).map(({ name, address }) => `${name} at ${address}`);
  const cure = 'run "skerry doctor" there';
  if (clusters.length === 0) {
    return [warning('it is running, but no cluster has registered', `start a broker with its key, or ${cure}`)];
  }
  const running = ok(`it is running, with ${count(clusters.length - absent.length, 'cluster')} connected`);
  const apart = clusters
    .filter(({ name, parent, connected }) => connected && parent === null && name !== root)
    .map(({ name }) => name);
  return [
    running,
    ...(absent.length > 0 ? [warning(`it has no link from ${some(absent)}`, cure)] : []),
    ...(apart.length > 0 ? [warning(`registered, but with no link to the other sites: ${some(apart)}`, cure)] : []),
  ];
}
