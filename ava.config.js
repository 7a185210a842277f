/** The storms, the fuzzers and the second run of the conformance suite, which `npm run test:long` has. */
export const LONG = ['simulator/storm', 'fuzz/*', 'conformance/three-clusters'].map(
  (name) => `build/test/${name}.test.js`,
);

// The slowest files start first, so that both workers end together.
const SLOW = /storm|cli\/clients|routing\/delivery/;

export default {
  files: ['build/test/**/*.test.js', '!build/test/system/**', ...LONG.map((files) => `!${files}`)],
  sortTestFiles: (one, other) => SLOW.test(other) - SLOW.test(one) || one.localeCompare(other),
  concurrency: 2,
  timeout: '60s',
  workerThreads: false,
};
