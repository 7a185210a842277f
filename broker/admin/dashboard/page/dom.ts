// Every part of the page describes what it should show, and `patch` changes only what differs. So focus, selection,
// scrolling and a click that is under way all survive an update. A string only ever becomes a text node.

export type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | number | false | undefined>;

export function byId<Found extends HTMLElement = HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

export function html(tag: string, attributes: Attributes = {}, ...children: Child[]): Element {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): Element {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export function classes(...names: (string | false | undefined)[]): string {
  return names.filter(Boolean).join(' ');
}

/** Makes these the children of `parent`. An element with a `data-key` stays the same element wherever it goes. */
export function patch(parent: Element, ...children: Child[]): void {
  const wanted = identify(nodesOf(children));
  const present = identify([...parent.childNodes]);
  for (const [identity, node] of present) if (!wanted.has(identity)) parent.removeChild(node);
  let next: Node | null = parent.firstChild;
  for (const [identity, model] of wanted) {
    const node = present.get(identity) ?? model;
    if (node !== model) update(node, model);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function fill(element: Element, attributes: Attributes, children: Child[]): Element {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

function nodesOf(children: Child[]): Node[] {
  return children.flatMap((child) => (child ? [typeof child === 'string' ? new Text(child) : child] : []));
}

/** By tag and key, and among those that have both in common, by position. */
function identify(nodes: Node[]): Map<string, Node> {
  const counts = new Map<string, number>();
  return new Map(
    nodes.map((node) => {
      const kind = `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;
      const count = counts.get(kind) ?? 0;
      counts.set(kind, count + 1);
      return [`${count} ${kind}`, node];
    }),
  );
}

function update(node: Node, model: Node): void {
  if (node.isEqualNode(model)) return;
  if (node instanceof Element && model instanceof Element) {
    for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of model.attributes)
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patch(node, ...model.childNodes);
  } else node.nodeValue = model.nodeValue;
}
