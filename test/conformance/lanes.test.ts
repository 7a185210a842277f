import { laneEndpoint, runBroker } from '../support/running.ts';
import './chapters/index.ts';
import { runOn } from './suite.ts';

// A case's clients come to the ports of different lanes, and one that connects again comes to another lane's.
runOn(async (scope) => {
  const broker = await runBroker(scope, { lanes: { one: { port: 0 }, two: { port: 0, threads: 2 } } });
  const [one, two] = ['one', 'two'].map((lane) => ({ ...broker, mqtt: laneEndpoint(broker, lane) }));
  return [
    [one, two],
    [two, broker],
    [broker, one],
  ];
});
