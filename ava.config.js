export default {
  files: ['build/test/**/*.test.js', '!build/test/system/**'],
  concurrency: 2,
  timeout: '60s',
  workerThreads: false,
};
