// One test at a time, since each has many processes. scripts/system-tests.js says which files may run side by side.
export default {
  files: ['build/test/system/**/*.test.js'],
  concurrency: 1,
  serial: true,
  timeout: '3m',
  workerThreads: false,
};
