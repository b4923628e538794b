
// A zoom moves other things under the pointer, which the rest of a double click must not reach.
function ignoreRepeatedClicks() {
  const listening = new AbortController();
  const ignore = (event) => {
    if (event.detail < 2) return listening.abort();
    event.preventDefault();
    event.stopPropagation();
  };
  for (const kind of ["mousedown", "click"]) addEventListener(kind, ignore, { capture: true, signal: listening.signal });
}

// The picture of the host or of a device. Each zoom is an entry in the browser's history.
function picture() {
  const trees = data.pictures.map(treeOf), tops = trees.map(([top]) => top);
  const crumbs = html("nav", { id: "crumbs", "aria-label": "Zoom" }), detail = html("div", { id: "detail", "aria-live": "polite" });
  const below = html("div", {}), lost = html("div", {});
  const list = html("details", { id: "branches", open: matchMedia("(max-width: 640px)").matches && "" }, html("summary", {}, "As a list"), below);
  const first = tops[data.pictures.findIndex((it) => it.device === data.why.findings[0]?.device)] ?? tops[0];
  let zoomed, described;

  function describe(branch) {
    if (branch !== described) refill(detail, descriptionOf(branch));
    described = branch;
  }

  function show(branch, focused) {
    const way = [], place = tops.indexOf(branch.top);
    for (let at = (zoomed = branch); at; at = at.above) way.unshift(at);
    refill(crumbs, way.map((at) => button({ "aria-current": at === branch && "location", onclick: (event) => open(at, at, event) }, code(at.name))));
    places.forEach((it, at) => it.setAttribute("aria-pressed", at === place));
    refill(below, branchTable(branch, (child, event) => open(child, child, event)));
    refill(lost, omission(data.pictures[place], "branches", "path", null));
    drawing.draw(branch, focused);
  }

  function open(branch, focused, event, showsList) {
    if (event.detail) ignoreRepeatedClicks();
    if (showsList) list.open = true;
    if (branch && branch !== zoomed) history.pushState({ ...history.state, zoom: [tops.indexOf(branch.top), branch.index], of: data.process }, "");
    show(branch ?? zoomed, focused);
  }

  // After a reload the file may be another report.
  function remembered() {
    const [place, index] = history.state?.of === data.process ? history.state.zoom : [];
    return trees[place]?.[index] ?? first;
  }

  function onkeydown(event) {
    if (event.key === "Escape" && !explanation.matches(":popover-open")) open(zoomed.above, zoomed, event);
  }

  const drawing = icicle(open, describe);
  const places = tops.map((top, at) => button({ onclick: (event) => open(top, top, event) }, data.pictures[at].device ?? "Host"));
  const tones = new Set(trees.flat().map((branch) => branch.tone));
  const colours = ["live", "garbage", "leaked", "held by leaks"].filter((name) => tones.has(toneOf(name)));
  const hasEstimates = trees.flat().some((branch) => branch.estimated);
  addEventListener("popstate", () => show(remembered(), zoomed));
  show(remembered(), null);
  return html("section", { id: "picture", onkeydown }, html("h2", {}, ofParent("What holds it")),
    note("Each box is as wide as the memory that it holds, and lies below its holder. ", code("[*]"), " stands for all elements of a container. ",
      html("span", { class: "on-screen" }, "Click or Enter zooms in, Escape goes up, Back undoes a zoom, and the arrow keys move.")),
    tops.length > 1 && html("div", { class: "controls tabs", role: "group", "aria-label": "Memory" }, places),
    crumbs, drawing.node,
    note(colours.map((name) => html("span", { class: "part" }, swatch(name), term(name))),
      hasEstimates && html("span", { class: "part" }, html("span", { class: "swatch live estimated" }), term("estimate", "~ estimate"))),
    detail, list, lost);
}
