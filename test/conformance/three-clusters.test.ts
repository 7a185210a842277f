import { runBroker, runManager } from '../support/running.ts';
import { until } from '../support/wait.ts';
import './chapters/index.ts';
import { runOn } from './suite.ts';

runOn(async (scope) => {
  const { address: manager } = await runManager(scope);
  const pair = async (cluster) => [
    await runBroker(scope, { cluster, name: `${cluster}1`, manager }),
    await runBroker(scope, { cluster, name: `${cluster}2`, manager }),
  ];
  const clusters = await Promise.all(['a', 'b', 'c'].map(pair));
  const formed = ({ clusters, members }) => clusters.length === 3 && members.length === 2;
  await until(() => clusters.flat().every((broker) => formed(broker.status())), 'the network', 30_000);
  return clusters;
});
