import type { NetworkView } from '../../../../wire/http/views.ts';
import type { Running } from '../evidence.ts';
import { type Finding, fromProblem, ok, orElse, warning } from '../report.ts';

/** Passes on the problems that no other check is about, such as those of bridges and lanes. */
export function checkBroker({ broker, attachment }: Running, view: NetworkView, others: Finding[]): Finding[] {
  const { membership, representative } = broker.router;
  const { name, cluster, role, problems } = broker.status();
  const { managerProblem, treeProblem } = representative?.registration ?? {};
  const { problem: ofDisk } = broker.context.store;
  const covered = [...attachment.problems, ofDisk, membership.reach.fallback.problem, managerProblem, treeProblem];
  const findings = problems
    .filter((problem) => !covered.includes(problem))
    .map((problem) => fromProblem(problem === membership.problem ? 'fault' : 'warning', problem));

  if (role === 'seeking' || role === 'electing') {
    const cure = 'run this again in a few seconds; if it stays so, open UDP between the members, and see the log';
    findings.push(warning(`${name} has no representative just now (${role})`, cure));
  }

  // Only the representative hears what the manager and the other sites say.
  const [first] = view.clusters.find((listed) => listed.name === cluster)?.members ?? [];
  if (first && role === 'member' && others.every(({ verdict }) => verdict !== 'fault')) {
    for (const problem of first.figures?.problems.filter((theirs) => !problems.includes(theirs)) ?? []) {
      const { text } = fromProblem('warning', problem);
      findings.push(warning(`the representative ${first.name} reports: ${text}`, 'run "skerry doctor" on its host'));
    }
  }
  return orElse(findings, ok(`${name} of cluster ${cluster} is running (${role})`));
}
