
// Above so many cores, a column has no room for a name.
const MOST_NAMED_CORES = 5;

const totalAt = (chart, core) => sum(chart.layers, (layer) => layer.bytes[core]);
// The host's chart is of a whole family, and a device's only of the parent.
const nameOf = (chart) => (chart === data.growth.charts[0] ? chart.name : ofParent(chart.name));
const swatch = (name) => html("span", { class: `swatch ${toneOf(name)}` });

// One stacked column for each core.
function columnsOf(chart, names) {
  const MOST_LABELS = 5, totals = names.map((_, core) => totalAt(chart, core)), most = Math.max(1, ...totals);
  const stride = Math.ceil(names.length / MOST_LABELS);

  function column(name, core) {
    const isLabelled = (names.length - 1 - core) % stride === 0;
    const slab = ({ name: layer, bytes }) =>
      html("div", { class: toneOf(layer), style: `height:${(100 * bytes[core]) / (totals[core] || 1)}%`, title: `${name}: ${size(bytes[core])} ${layer}` });
    const stack = html("div", { class: "stack", style: `height:${(100 * totals[core]) / most}%` },
      chart.layers.map(slab), isLabelled && html("span", { class: "total" }, size(totals[core])));
    const label = names.length > MOST_NAMED_CORES ? html("span", { class: "ordinal" }, `#${core + 1}`) : code(name);
    return html("div", { class: "column" }, html("div", { class: "plot" }, stack), html("div", { class: "label" }, isLabelled && label));
  }

  const told = `${chart.name}, from ${size(totals[0])} to ${size(totals.at(-1))}`;
  return html("div", { class: "columns", role: "img", "aria-label": told }, names.map(column));
}

// The legend is also the account: the layers' changes add up to the whole.
function legendOf(chart, last) {
  const line = (kind, name, before, after) => html("tr", { class: kind }, html("td", { class: "name" }, name),
    [size(before), size(after), change(after - before)].map((text) => html("td", { class: "number" }, text)));
  const layer = ({ name, bytes }) => line(null, [swatch(name), term(name)], bytes[0], bytes[last]);
  const headings = ["first", "last", "change"].map((text) => html("th", { class: "number", scope: "col" }, text));
  return html("table", { class: "parts legend" }, html("thead", {}, html("tr", {}, html("td", {}), headings)),
    html("tbody", {}, chart.layers.map(layer).reverse(), line("whole", "in all", totalAt(chart, 0), totalAt(chart, last))));
}

function figureOf(chart, names) {
  return html("figure", {}, html("h3", {}, nameOf(chart)), columnsOf(chart, names), legendOf(chart, names.length - 1),
    chart.layers.some((it) => it.name === "the rest of RSS") &&
      note("The parts are counted in whole pages, as diff does. The table of RSS below divides the small ones a little differently."));
}
