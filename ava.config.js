/** What `npm run test:long` has: storms, fuzzers, the conformance suite's further runs, and the longest scenarios and commands. */
export const LONG = [
  'simulator/{storm,epoch-check}',
  'fuzz/*',
  'conformance/{three-clusters,lanes}',
  'broker/admin/{survey,trace}',
  'broker/routing/{delivery,reachability,tree,fan-out,unicast,addresses}',
  'broker/lanes/{changes,fairness,processes,transports}',
  'broker/ordering/{outages,view-change}',
  'broker/wsn/strain',
  'wire/keys/key-rotation',
  'cli/{backup,clients,demo,doctor,forget,lanes,log-secrets,servers,stalls,stop}',
  'broker/storage/restored',
  'broker/data/restore-point',
  'client-jms-shim/{failover,services-network}',
].map((name) => `build/test/${name}.test.js`);

// The slowest files start first, so that both workers end together.
const SLOW = /storm|cli\/clients|routing\/delivery|key-rotation/;

export default {
  files: ['build/test/**/*.test.js', '!build/test/system/**', ...LONG.map((files) => `!${files}`)],
  sortTestFiles: (one, other) => SLOW.test(other) - SLOW.test(one) || one.localeCompare(other),
  concurrency: 2,
  timeout: '60s',
  workerThreads: false,
};
