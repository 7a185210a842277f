import test from 'ava';
import { ContentFilters } from '../../../broker/data/wsn/xpath/content-filters.ts';
import { checkFilter, InvalidXPathError } from '../../../broker/data/wsn/xpath/filter.ts';

const SHOP = 'urn:example:shop';
const HOSTILE = '//*[count(..//*[count(..//*[count(..//*[count(..//*[count(..//*)])])])])]';

const filters = new ContentFilters();
test.after.always(() => filters.close());

const filter = (expression) => checkFilter({ expression, namespaces: { shop: SHOP } });
const sale = (total) => `<s:sale xmlns:s="${SHOP}"><s:total>${total}</s:total></s:sale>`;
const items = (count) =>
  `<list>${Array.from({ length: count }, (_, id) => `<item id="${id}"><price>${id % 100}</price><tag>new</tag></item>`).join('')}</list>`;

async function verdict(expression, payload) {
  const [only] = await filters.select({}, [filter(expression)], [payload]);
  return only;
}

test('a filter that cannot work is refused with its cause', (t) => {
  for (const [expression, message] of [
    [' ', /is empty/],
    ['a[', /syntax error/],
    ['"open', /syntax error \(Unterminated string/],
    ['sideways::a', /unknown axis/],
    ['false() and a[other:b]', /unbound prefix "other"/],
    ['constructor:*', /unbound prefix "constructor"/],
    ['matches(a, "b")', /unknown function matches\(\)/],
    ['shop:count(a)', /unknown function shop:count\(\)/],
    ['(a)[not()]', /not\(\) with the wrong number of arguments \(0\): give 1/],
    ['concat(a)', /give 2 or more/],
    ['a > $limit', /variable \$limit/],
    ['count("a")', /count\(\) to what is not a node-set/],
    ['a | 1', /"\|" to what is not a node-set/],
    ['string(a)/b', /not a node-set/],
    ['a'.repeat(4097), /4097 characters: shorten it to 4096/],
    [`${'-'.repeat(4000)}1`, /operations deep/],
    [`${'('.repeat(2000)}a${')'.repeat(2000)}`, /operations deep/],
  ]) {
    t.throws(() => filter(expression), { instanceOf: InvalidXPathError, message }, expression.slice(0, 40));
  }
});

test('a checked filter keeps only the bindings that it uses', (t) => {
  const checked = checkFilter({ expression: 'shop:a/@xml:lang', namespaces: { shop: SHOP, soap: 'urn:soap' } });
  t.deepEqual(checked, { expression: 'shop:a/@xml:lang', namespaces: { shop: SHOP } });
});

test('each payload gets a verdict, in order, from all of the filters', async (t) => {
  const totals = Array.from({ length: 300 }, (_, total) => total);
  const both = [filter('\n boolean(shop:total > 100)\n'), filter('/shop:sale/shop:total < 200')];
  t.deepEqual(
    await filters.select({}, both, totals.map(sale)),
    totals.map((total) => total > 100 && total < 200),
  );
});

test("prefixes are the filter's, and a name without one has no namespace", async (t) => {
  t.false(await verdict('shop:total', '<shop:sale xmlns:shop="urn:other"><shop:total/></shop:sale>'));
  t.true(await verdict('shop:total', `<sale xmlns="${SHOP}"><total/></sale>`));
  t.false(await verdict('total', `<sale xmlns="${SHOP}"><total/></sale>`));
  const unchecked = { expression: 's:total', namespaces: {} };
  t.regex((await filters.select({}, [unchecked], [sale(1)]))[0].gaveUp, /unbound prefix "s"/);
});

test('expressions mean what XPath 1.0 says', async (t) => {
  const payload = `<r xmlns:p="urn:p" xml:lang="en-GB" n="">
    <a>1</a><b>x<![CDATA[<y>]]>z</b><!--note--><a p:k="v">2</a><?go far?><div> 3  4 </div></r>`;
  for (const expression of [
    'name() = "r" and name(..) = "" and count(/*) = 1',
    'a[2] = 2 and a[last()]/@*[namespace-uri() = "urn:p"] = "v" and sum(//a) = 3',
    'count(b/text()) = 1 and b/text() = "x<y>z"',
    'count(@*) = 2 and @n = "" and namespace::p = "urn:p"',
    'string(div | b | a) = "1" and name((div | b)[1]) = "b"',
    'div/preceding-sibling::*[1] = 2 and name(a[2]/@*/ancestor::*[last()]) = "r"',
    'count(a/..) = 1 and count(a | //a) = 2 and count(a[1]/following::*) = 3 and count(div/preceding::a) = 2',
    'comment() = "note" and processing-instruction("go") = "far"',
    'a[lang("en")] and not(id("a"))',
    'div[normalize-space() = "3 4"] and translate(b, "xz", "X") = "X<y>" and substring-after(b, ">") = "z"',
    'not (child ::c) and processing-instruction( ) and concat(a, *, div) = "11 3  4 "',
    'string-length("a (, *") = 6',
  ]) {
    t.true(await verdict(expression, payload), expression);
  }
  for (const expression of ['c', '0', '""', 'number(b)', 'a > 2']) t.false(await verdict(expression, payload));
});

test('a payload that cannot be read is given up on, and the next is not', async (t) => {
  const deep = '<a>'.repeat(1001) + '</a>'.repeat(1001);
  const [first, second] = await filters.select({}, [filter('true()')], [deep, '<a/>']);
  t.regex(first.gaveUp, /more than 1000 elements deep/);
  t.true(second);
});

test('a plain filter gets through a megabyte', async (t) => {
  const payload = items(20_000);
  t.true(payload.length > 1_000_000);
  t.true(await verdict('//item[price = 99][last()]/@id = 19999', payload));
  t.true(await verdict('count(item/../item[price > /list/item[99]/price]) = 200', payload));
});

test('a filter that outruns its first slice still gets its verdict', async (t) => {
  t.true(await verdict('count(item[@id = ../item/price]) = 100', items(120)));
});

test('a hostile filter is given up on, for the payloads that make it costly', async (t) => {
  const [before, costly, after] = await filters.select({}, [filter(HOSTILE)], ['<a/>', items(50), '<b/>']);
  t.deepEqual([before, after], [true, true]);
  t.regex(costly.gaveUp, /too costly for the payload \(it takes more than \d+ steps\)/);
});

test('a search that would take quadratic time is not begun', async (t) => {
  const run = 'a'.repeat(100_000);
  const payload = `<r><hay>${run.repeat(5)}</hay><needle>${run}b${run}</needle></r>`;
  t.regex((await verdict('contains(hay, needle)', payload)).gaveUp, /too costly/);
});

test('cheap filters are answered while dozens of hostile ones wait, until close ends those', async (t) => {
  const crowded = new ContentFilters();
  t.teardown(() => crowded.close());
  let settled = 0;
  const hostile = Array.from({ length: 40 }, () =>
    crowded.select({}, [filter(HOSTILE)], [items(50)]).finally(() => settled++),
  );
  const outcomes = Promise.allSettled(hostile);

  const owner = {};
  for (let total = 90; total < 110; total++) {
    t.deepEqual(await crowded.select(owner, [filter('shop:total > 100')], [sale(total)]), [total > 100]);
  }
  t.is(settled, 0);

  await crowded.close();
  t.true((await outcomes).every(({ reason }) => /broker is stopping/.test(reason.message)));
  await t.throwsAsync(crowded.select(owner, [filter('a')], ['<a/>']), { message: /broker is stopping/ });
});

test('an owner with a long batch does not keep a later one waiting', async (t) => {
  const stop = new AbortController();
  const long = filters.select({}, [filter('//item[price > 0]')], Array(100_000).fill(items(50)), stop.signal);
  t.is(await Promise.race([long, verdict('shop:total = 1', sale(1))]), true);
  stop.abort();
  await t.throwsAsync(long, { any: true, name: 'AbortError' });
});
