import type { NetworkView } from '../../../../wire/http/views.ts';
import { byId } from './dom.ts';
import { Header } from './header.ts';
import { clientsSection, lanesSection, servicesSection, tablesSection } from './listings.ts';
import { NetworkSection } from './network/section.ts';
import { Poll } from './poll.ts';
import { WatchSection } from './watch.ts';

interface Section {
  open(): void;
  close(): void;
}

const header = new Header(() => {
  poll.start();
  openSection();
});
const via = (): string => header.via;
const network = new NetworkSection(via);
const watch = new WatchSection();
const sections = new Map<string, Section>([
  ['network', network],
  ['clients', clientsSection(via)],
  ['tables', tablesSection(via)],
  ['services', servicesSection(via)],
  ['lanes', lanesSection(via)],
  ['watch', watch],
]);

const poll = new Poll<NetworkView>({
  page: 'network',
  everyMs: 1000,
  query: () => ({ via: via() }),
  show(view) {
    header.show(view);
    network.show(view);
    if (view.program === 'manager') watch.disable();
  },
  fail: (error) => header.fail(error),
});

function openSection(): void {
  const named = location.hash.slice(1);
  const current = sections.has(named) ? named : 'network';
  for (const [name, section] of sections) {
    byId(`${name}-section`).hidden = name !== current;
    document.querySelector(`nav [href="#${name}"]`)?.setAttribute('aria-current', name === current ? 'page' : 'false');
    if (name === current) section.open();
    else section.close();
  }
}

addEventListener('hashchange', openSection);
openSection();
poll.start();
