
// One stacked column for each core.
function growthChart(kinds) {
  const WIDTH = 560, HEIGHT = 200, LEFT = 64, TOP = 20, BOTTOM = 24, MOST_LABELS = 8, CHARACTER = 7;
  const most = Math.max(1, ...data.cores.map((core) => core.writable));
  const unit = 10 ** Math.floor(Math.log10(most));
  const tick = Math.max(1, unit * (most / unit > 5 ? 2 : most / unit > 2 ? 1 : 0.5));
  const y = (bytes) => TOP + HEIGHT * (1 - bytes / most), slot = (WIDTH - LEFT) / data.cores.length;
  const chart = svg("svg", { viewBox: `0 0 ${WIDTH} ${TOP + HEIGHT + BOTTOM}`, role: "img", "aria-label": "Writable memory in each core" });
  for (let bytes = 0; bytes <= most; bytes += tick) {
    chart.append(svg("line", { x1: LEFT, x2: WIDTH, y1: y(bytes), y2: y(bytes) }));
    chart.append(svg("text", { x: LEFT - 6, y: y(bytes) + 4, "text-anchor": "end" }, size(bytes).replace(".0", "")));
  }
  const stride = Math.ceil(data.cores.length / MOST_LABELS), width = Math.min(0.7 * slot, 80);
  data.cores.forEach((core, at) => {
    const middle = LEFT + slot * (at + 0.5);
    let below = 0;
    for (const kind of kinds) {
      const box = { class: kind, x: middle - width / 2, width, y: y(below + core[kind]), height: (HEIGHT * core[kind]) / most };
      chart.append(svg("rect", box, svg("title", {}, `${core.name}: ${size(core[kind])} ${kind}`)));
      below += core[kind];
    }
    if (at % stride) return;
    const label = (height, text) => svg("text", { x: middle, y: height, "text-anchor": "middle" }, text);
    const name = core.name.length * CHARACTER < slot * stride ? core.name : `core ${at + 1}`;
    chart.append(label(y(core.writable) - 5, size(core.writable)), label(y(0) + 17, name));
  });
  return chart;
}

function showGrowth() {
  if (!data.diff.steps.length) return;
  for (const core of data.cores) core.other = Math.max(0, core.writable - core.live - core.leaked - core.garbage - core.free);
  const kinds = ["other", "live", "garbage", "leaked", "free"].filter((kind) => data.cores.some((core) => core[kind]));
  byId("growth").hidden = false;
  byId("chart").append(growthChart(kinds));
  byId("legend").append(...kinds.map((kind) => html("span", { class: kind }, kind === "other" ? "overhead, stacks and mappings" : kind)));
  byId("trend").append(html("b", {}, data.diff.conclusion ?? ""));
  const names = data.cores.map((core) => core.name);
  const step = (step, at) =>
    html("li", {}, html("b", {}, `${names[at]} → ${names[at + 1] ?? data.core}: ${step.verdict}`), html("p", {}, step.conclusion));
  byId("steps").append(...data.diff.steps.map(step));
}

// From low addresses to high. A cell is filled as high as it is used.
function showMaps() {
  byId("free-memory").textContent = data.freeMemory;
  for (const map of data.maps) {
    const caption = `${size(map.used)} used, ${size(map.free)} free`;
    const frame = { class: "map", viewBox: `0 0 ${map.cells.length} 100`, preserveAspectRatio: "none", "shape-rendering": "crispEdges" };
    const cell = (used, x) => {
      // One live block is enough to pin a cell, so it must be seen.
      const height = used && Math.max(used, 8);
      return svg("rect", { class: "live", x, y: 100 - height, width: 1, height }, svg("title", {}, `${used}% of ${size(map.cellBytes)} used`));
    };
    byId("maps").append(
      html("p", {}, html("b", {}, map.name), " ", html("span", { class: "faint" }, caption)),
      svg("svg", { ...frame, role: "img", "aria-label": `${map.name}: ${caption}` }, ...map.cells.map(cell)),
    );
  }
}
