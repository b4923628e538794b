
function showMemory() {
  const touched = (part) => part.real, all = touched(data.why.memory);
  const amount = (bytes) => html("td", { class: "number" }, bytes ? size(bytes) : "");
  const lines = (part, depth) => {
    const kind = ["live", "leaked", "garbage", "free"].find((name) => part.name.startsWith(name)) ?? "other";
    const bar = html("div", { class: `bar ${kind}`, style: `width:${(100 * touched(part)) / Math.max(all, 1)}%` });
    const name = html("td", { style: `padding-left:${8 + 16 * depth}px` }, depth < 2 ? html("b", {}, part.name) : part.name);
    const gauge = html("td", { class: "gauge" }, part.parts.length ? "" : bar);
    return [html("tr", {}, name, amount(part.bytes), amount(part.bytes - part.real), gauge), ...part.parts.flatMap((inner) => lines(inner, depth + 1))];
  };
  const heading = (text, kind) => html("th", { class: kind }, text);
  const headings = html("tr", {}, heading("", null), heading("bytes", "number"), heading("untouched", "number"), heading("touched", null));
  byId("memory").append(headings, ...lines(data.why.memory, 0));
}

function showDevices() {
  const keys = ["reserved", "allocated", "leaked", "garbage", "cached", "releasable"];
  const line = (tag, name, cell) => html("tr", {}, html(tag, {}, name), ...keys.map((key) => html(tag, { class: "number" }, cell(key))));
  const rows = (data.why.devices ?? []).map((device) => line("td", device.name, (key) => (device[key] ? size(device[key]) : "")));
  byId("device-table").append(line("th", "", (key) => key), ...rows);
  byId("devices").hidden = !rows.length;
}

function showFindings() {
  const item = (finding) =>
    html("li", {}, html("b", {}, finding.title), html("p", {}, `${finding.evidence} ${finding.mend}`),
      html("p", { class: "faint" }, "Dig deeper: ", html("code", {}, finding.command)));
  if (data.why.findings.length) byId("findings").append(...data.why.findings.map(item));
  else byId("findings").replaceWith(html("p", {}, "Nothing stands out."));
}

function setUpTheme() {
  const root = document.documentElement.dataset, preference = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => { root.theme = preference.matches ? "dark" : "light"; };
  follow();
  preference.addEventListener("change", follow);
  byId("theme").addEventListener("click", () => { root.theme = root.theme === "dark" ? "light" : "dark"; });
}

setUpTheme();
document.title = `${data.core} · heapcore`;
byId("title").textContent = data.core;
byId("process").textContent = data.process;
byId("conclusion").textContent = data.why.conclusion;
byId("warnings").append(...data.warnings.slice(0, 12).map((warning) => html("li", {}, warning)));
byId("footer").textContent = `Made by heapcore ${data.version}. ` +
  (data.hasValues ? "It includes keys and arguments from the process." : "Values and keys from the process are left out.");
showMemory();
showDevices();
showFindings();
showIcicle();
showGrowth();
showTables();
showMaps();
