import { setMaxListeners } from 'node:events';
import { ignore } from '../../../wire/ignore.ts';
import type { Keyring } from '../../../wire/keys/keyring.ts';
import { CALL_BACK, SecureStreams } from '../../../wire/keys/secure-streams.ts';
import { parseEndpoint } from '../../../wire/net/address.ts';
import type { Dialer } from '../../../wire/net/network.ts';
import type { BrokerSettings } from '../../settings.ts';
import { callBack } from './call-back.ts';
import { checkBroker } from './checks/broker.ts';
import { checkClocks } from './checks/clocks.ts';
import { checkDisks } from './checks/disk.ts';
import { checkInterface } from './checks/interface.ts';
import type { Running } from './evidence.ts';
import { checkNetwork, withoutNetwork } from './network.ts';
import { type Report, reportOf } from './report.ts';

/** Examines a running broker from inside, where its settings, its key and its map of the network are. */
export class Doctor {
  readonly #callBackDialer: Dialer;
  readonly #stopping = new AbortController();
  #underWay: Promise<Report> | undefined;

  constructor(
    private readonly settings: BrokerSettings,
    private readonly keys: Keyring,
    private readonly running: Running,
  ) {
    const { broker, attachment, network } = running;
    const { signal } = this.#stopping;
    setMaxListeners(0, signal);
    this.#callBackDialer = new SecureStreams(keys, ignore, attachment.resolver, CALL_BACK);
    network.askedToCallBack = (stream, seen) =>
      callBack(network, stream, { witness: broker.context.self.cluster, seen }, signal);
  }

  /** Those who ask meanwhile share one run. */
  examine(): Promise<Report> {
    this.#underWay ??= this.#examine().finally(() => {
      this.#underWay = undefined;
    });
    return this.#underWay;
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #examine(): Promise<Report> {
    const { settings, keys } = this;
    const running = { ...this.running, callBackDialer: this.#callBackDialer };
    const { broker, attachment, network } = running;
    const host = parseEndpoint(network.location?.address ?? '')?.host;
    const [found] = await Promise.all([
      host === undefined
        ? withoutNetwork('this host has no address')
        : checkNetwork({ settings, keys, host, dialer: network, running }, this.#stopping.signal),
      broker.observer.surveyed(),
    ]);
    // A survey that follows another closely is not waited for, and has had its replies by now.
    const view = broker.observer.latest().network;
    const checks = {
      ...found,
      interface: checkInterface(keys, host, attachment.problems),
      clocks: checkClocks(view),
      disk: await checkDisks(settings.data, broker.context.store.problem, view),
    };
    return reportOf({ ...checks, broker: checkBroker(running, view, Object.values(checks).flat()) });
  }
}
