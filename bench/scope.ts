/** Runs `work` with what the tests' helpers take for a test, and then ends all that it started, the latest first. */
export async function withScope(work) {
  const teardowns = [];
  const scope = { passed: false, log: console.error, teardown: (step) => teardowns.unshift(step) };
  try {
    const result = await work(scope);
    scope.passed = true;
    return result;
  } finally {
    for (const step of teardowns) await step();
  }
}
