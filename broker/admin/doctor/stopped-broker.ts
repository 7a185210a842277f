import { setMaxListeners } from 'node:events';
import { SetupError } from '../../../wire/errors.ts';
import { ignore } from '../../../wire/ignore.ts';
import { Keyring } from '../../../wire/keys/keyring.ts';
import { SecureStreams } from '../../../wire/keys/secure-streams.ts';
import { familyOf, parseEndpoint } from '../../../wire/net/address.ts';
import { AddressChoice } from '../../../wire/net/address-choice.ts';
import { UNLOGGED } from '../../../wire/program/logger.ts';
import { Attachment, requireFittingKey } from '../../host/attachment.ts';
import type { BrokerSettings } from '../../settings.ts';
import { checkDisks } from './checks/disk.ts';
import { checkInterface } from './checks/interface.ts';
import { checkNetwork, withoutNetwork } from './network.ts';
import { type CheckName, type Finding, fault, fromProblem, type Report, reportOf, skipped } from './report.ts';

/** Checks what the settings alone allow, in the order in which a broker would refuse them. `absence` says that none runs. */
export async function examineSettings(settings: BrokerSettings, absence: Finding): Promise<Report> {
  const checks: Record<CheckName, Finding[]> = {
    broker: [absence],
    interface: [skipped('it depends on the key')],
    ...withoutNetwork('a broker would not get as far as this'),
    clocks: [skipped('only a running broker can ask the others')],
    disk: await checkDisks(settings.data),
  };
  let step: CheckName = 'key';
  try {
    const keys = new Keyring(settings.keyFile);
    requireFittingKey(settings, keys.first);
    step = 'interface';
    const { resolver } = new Attachment(settings, keys.first, UNLOGGED);
    const group = parseEndpoint(settings.group ?? '');
    const choice = new AddressChoice(keys.first, settings.address, group && familyOf(group.host));
    const host = choice.current();
    if (host === undefined) {
      return reportOf({
        ...checks,
        interface: [fault(choice.missing, 'bring the interface up, or correct --address')],
      });
    }
    const dialer = new SecureStreams(keys, ignore, resolver);
    const { signal } = new AbortController();
    setMaxListeners(0, signal);
    const found = await checkNetwork({ settings, keys, host, dialer }, signal);
    return reportOf({ ...checks, ...found, interface: checkInterface(keys, host, []) });
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return reportOf({ ...checks, [step]: [fromProblem('fault', error.message)] });
  }
}
