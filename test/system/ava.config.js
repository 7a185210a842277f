// These tests hold recovery deadlines with many processes, so each gets the machine to itself.
export default {
  files: ['build/test/system/**/*.test.js'],
  concurrency: 1,
  serial: true,
  timeout: '3m',
  workerThreads: false,
};
