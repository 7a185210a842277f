// Preloaded into the brokers and managers that tests start. A test process that is killed runs no teardown,
// but its end of their standard input closes.
process.stdin.on('end', () => process.exit(1)).resume();
process.stdin.unref();
