const WIDTH = 720;
const MARGIN = 16;
const BARS_AT = 136;
const LONGEST = 500;
const ROW = 18;
const GAP = 30;

const STYLE = `
  text { font: 12px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 }
  .paper { fill: #fff }
  .peer { fill: #afb8c1 }
  .own { fill: #0969da }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .paper { fill: #0d1117 }
    .peer { fill: #57606a }
    .own { fill: #4493f8 }
  }`;

/** An SVG of groups of bars, each group on a scale of its own. */
export function drawChart(groups) {
  const shapes = [`<text x="${MARGIN}" y="24">Deliveries a second. Each group has its own scale.</text>`];
  let y = 24;
  for (const { name, bars } of groups) {
    y += GAP;
    shapes.push(`<text class="title" x="${MARGIN}" y="${y}">${name}</text>`);
    const highest = Math.max(...bars.map(({ value }) => value));
    for (const { label, value, text } of bars) {
      y += ROW;
      const length = Math.max(1, Math.round((LONGEST * value) / highest));
      shapes.push(
        `<text x="${BARS_AT - 8}" y="${y}" text-anchor="end">${label}</text>`,
        `<rect class="${label === 'Skerry' ? 'own' : 'peer'}" x="${BARS_AT}" y="${y - 11}" width="${length}" height="13"/>`,
        `<text x="${BARS_AT + length + 6}" y="${y}">${text}</text>`,
      );
    }
  }
  const size = `width="${WIDTH}" height="${y + MARGIN}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} viewBox="0 0 ${WIDTH} ${y + MARGIN}" role="img">
<title>Deliveries a second of Skerry and its peers</title>
<style>${STYLE}
</style>
<rect class="paper" ${size}/>
${shapes.join('\n')}
</svg>
`;
}
