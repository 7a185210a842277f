import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { chromium } from 'playwright-core';

export const DESKTOP = { width: 1360, height: 860 };
export const PHONE = { width: 375, height: 740 };
const PATIENCE_MS = 15_000;

/** No name leads anywhere, so all of its traffic stays on loopback. */
export function startBrowser() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: [
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      '--no-proxy-server',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--disable-quic',
    ],
  });
}

/**
 * Adds `faults`: script errors, what the console says, which includes breaches of the CSP, and requests to anywhere
 * else. Requests to the API may fail, since the tests stop brokers and type bad topics.
 */
export async function openDashboard(t, browser, url, options = {}) {
  const page = await browser.newPage({ viewport: DESKTOP, ...options });
  t.teardown(() => page.close());
  page.setDefaultTimeout(PATIENCE_MS);
  page.faults = [];
  page.on('pageerror', (error) => page.faults.push(error.stack));
  page.on('console', (line) => line.location().url.startsWith(`${url}api/`) || page.faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || page.faults.push(request.url()));
  await page.goto(url);
  return page;
}

/** Waits until what `selector` finds has these texts, or has one that matches a pattern. */
export async function shows(page, selector, expected) {
  let texts = [];
  const holds = () =>
    expected instanceof RegExp ? texts.some((text) => expected.test(text)) : isDeepStrictEqual(texts, expected);
  // Each look costs the browser something, so they are further apart than those of `until`.
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(50)) {
    texts = await page.locator(selector).allTextContents();
    if (holds()) return;
  }
  throw new Error(`waited in vain for ${expected} in ${selector}, which has ${JSON.stringify(texts)}`);
}

export const card = (cluster) => `.card[data-cluster="${cluster}"]`;

/** For the eye: SCREENSHOTS names a directory. */
export async function photograph(page, name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}

/** Labels of the drawing that touch another, or leave their card. */
export function misplacedLabels(page) {
  return page.evaluate(() => {
    const labels = [...document.querySelectorAll('#drawing text')].map((text) => ({
      text: text.textContent,
      box: text.getBoundingClientRect(),
      frame: (text.closest('.card')?.querySelector('.body') ?? text.closest('svg')).getBoundingClientRect(),
    }));
    const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    const leaves = ({ box, frame }) => box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom;
    return labels
      .filter((label) => leaves(label) || labels.some((other) => other !== label && touch(label.box, other.box)))
      .map(({ text }) => text);
  });
}

export function scrollsSideways(page) {
  return page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll('#drawing, .rows')].some(
      ({ scrollWidth, clientWidth }) => scrollWidth > clientWidth,
    ),
  );
}

/** The least contrast between a visible text and what lies behind it, as WCAG reckons it. */
export function leastContrast(page) {
  return page.evaluate(() => {
    function luminance(colour) {
      const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = colour.match(/[\d.]+/g).map((value) => linear(value / 255));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    }
    function behind(element) {
      const shape = element.closest('.tag, .card')?.querySelector('rect:not(.halo)');
      if (shape) return getComputedStyle(shape).fill;
      const { backgroundColor } = getComputedStyle(element);
      return backgroundColor === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : backgroundColor;
    }
    const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    const ratios = [...document.body.querySelectorAll('*')]
      .filter((element) => hasText(element) && element.getClientRects().length > 0)
      .map((element) => {
        const { fill, color } = getComputedStyle(element);
        const pair = [element instanceof SVGElement ? fill : color, behind(element)].map(luminance);
        return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
      });
    return Math.min(...ratios);
  });
}
