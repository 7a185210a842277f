import type { Store } from '../../storage/store.ts';

/** Where the manager is: as configured, else as found on the LAN, else as last learned from the cluster. */
export class ManagerAddress {
  #found: string | undefined;
  #learned: string | undefined;

  constructor(
    private readonly store: Store,
    readonly configured: string | undefined,
  ) {
    this.#learned = store.fact<string>('manager');
  }

  get current(): string | undefined {
    return this.configured ?? this.#found ?? this.#learned;
  }

  found(address: string): void {
    this.#found = address;
    this.learn(address);
  }

  learn(address: string | null): void {
    if (address === null || address === this.#learned) return;
    this.#learned = address;
    this.store.saveFact('manager', address);
  }
}
