import test from 'ava';
import { createNetwork, launch, PACKAGE_ROOT, run } from '../support/processes.ts';
import { createLab } from './lab.ts';

test('pub and the library send no login to a broker that they find on the LAN, unless they are told to', async (t) => {
  const site = createLab(t).site('a');
  const network = await createNetwork(t);
  await network.broker('a1', { host: site.host(), mqttAddress: '0.0.0.0', allowAnonymous: true });
  const host = site.host();
  const env = { SKERRY_USERNAME: 'ann', SKERRY_PASSWORD: 'hush' };
  function application(options) {
    const input = `import { connect } from 'skerry/client'; await (await connect(${JSON.stringify(options)})).close();`;
    return launch(t, [process.execPath, '--input-type=module'], { host, env, cwd: PACKAGE_ROOT, input }).ended();
  }

  const [anonymous, told, ...guarded] = await Promise.all([
    run(t, ['pub', 'plant', 'on'], { host }),
    application({ discovery: { interfaces: [host.address], timeoutMs: 10_000 } }),
    run(t, ['pub', 'plant', 'on'], { host, env }),
    application({}),
  ]);
  t.is(anonymous.code, 0);
  t.is(told.code, 0);
  for (const { stderr } of guarded) t.regex(stderr, /mDNS on 127\.0\.0\.1: .*a login is sent beyond this host only to/);
});
