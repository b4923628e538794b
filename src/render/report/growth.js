
function stepName(at) {
  const { names } = data.growth, name = (core) => (names.length > MOST_NAMED_CORES ? `#${core + 1} ` : "") + names[core];
  return `${name(at)} → ${name(at + 1)}`;
}

// All of a chart's change in one step, by layer. The causes that follow it name only what is large.
function accountOf(chart, at) {
  const parts = chart.layers.map(({ name, bytes }) => ({ name, bytes: bytes[at + 1] - bytes[at] })).filter((it) => it.bytes);
  if (!parts.length && chart !== data.growth.charts[0]) return null;
  parts.sort((a, b) => Math.abs(b.bytes) - Math.abs(a.bytes));
  const part = ({ name, bytes }) => html("span", { class: "part" }, swatch(name), `${change(bytes)} ${name}`);
  return html("p", { class: "account" }, `${nameOf(chart)}: `, html("b", {}, change(sum(parts, (it) => it.bytes))),
    html("span", { class: "faint" }, parts.map(part)));
}

function stepItem(step, at) {
  const kernel = step.resident && KERNEL_FIGURES.map(([key, name]) => [`${change(step.resident[key])} `, term(name)]);
  return html("li", {}, html("h4", {}, stepName(at)),
    data.growth.charts.map((chart) => accountOf(chart, at)),
    html("p", { class: "causes" }, prose(step.conclusion)),
    !step.reliable && html("p", { class: "doubt" }, "A core is incomplete or damaged, so the figures of this step are unreliable."),
    step.verdict === "copied" && kernel && note("As the kernel counts: ", joined(kernel, ", ")));
}

function tablesOfStep(step) {
  const changes = (noun) => [["bytes", "change", change], ["count", noun, signed(number)]];
  const spec = (title, key, heading, columns, owner = step) => ({ title, owner, key, heading, columns, first: 6 });
  const member = (it) => processRow(it, it.name, it.state === "stayed" ? `verdict: ${it.verdict}` : it.state);
  // A family's step has a device once for each process that uses it.
  const onDevice = (device) => spec(`On ${device.name}`, "retainers", "retainer", changes("blocks"), device);
  const host = [
    spec("Retainers", "retainers", "retainer", changes("blocks")),
    spec("Types", "types", "type", changes("instances")),
    spec("Leaks", "leaks", "leak headed by", changes("blocks")),
    spec("Tasks", "tasks", "where they wait", changes("tasks")),
    spec("Mappings", "owners", "owner", changes("ranges")),
    spec("Block sizes", "sizes", "size", changes("blocks")),
    spec("Allocators", "allocators", "allocator", changes("blocks")),
    spec("Ranges", "ranges", "use", changes("ranges")),
    spec("Processes", "processes", "process", KERNEL_FIGURES.map((it) => [...it, change]), { ...step, processes: step.processes?.map(member) }),
  ];
  const copies = [spec("Copied", "copied", "variable", COPIES)], devices = (step.devices ?? []).map(onDevice);
  const isOnADevice = step.devices?.some((device) => device.verdict === step.verdict && step.verdict !== "none");
  const all = isOnADevice ? [devices, host, copies] : step.verdict === "copied" ? [copies, host, devices] : [host, copies, devices];
  return all.flat().filter(({ owner, key }) => owner[key]?.length);
}

function changesByStep() {
  const { steps } = data.growth, heading = html("span", { class: steps.length > 1 && "on-paper" }), tables = html("div", {});
  let chosen;

  function show(at) {
    const specs = tablesOfStep(steps[at]);
    heading.textContent = stepName(at);
    refill(tables, specs.length ? tabbedTables(specs, { chosen, onchoose: (title) => { chosen = title; } }) : note("No row changed."));
  }

  const last = steps.length - 1, option = (_, at) => html("option", { value: at, selected: at === last && "" }, stepName(at));
  const choice = steps.length > 1 && html("select", { "aria-label": "Step", onchange: (event) => show(Number(event.target.value)) }, steps.map(option));
  show(last);
  return section("changes", ["What changed: ", heading, choice], tables);
}

function growth() {
  if (!data.growth) return null;
  const LATEST = 3, { charts, names, steps } = data.growth;
  const rise = (chart) => totalAt(chart, names.length - 1) - totalAt(chart, 0);
  const figures = [...charts].sort((a, b) => rise(b) - rise(a)).map((chart) => figureOf(chart, names));
  const list = html("div", {}, html("h3", {}, steps.length > 1 ? "Each step, the latest first" : "The step"),
    foldedList(html("ul", { id: "steps" }), steps.map(stepItem).reverse(), LATEST, "step"), omission(data.growth, "steps", "step"));
  return [section("growth", "Growth", pair(html("div", {}, figures), list)), changesByStep()];
}
