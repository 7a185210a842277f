import { runBroker } from '../support/running.ts';
import './chapters/index.ts';
import { runOn } from './suite.ts';

runOn(async (scope) => [[await runBroker(scope)]]);
