
// A column is a key, a heading and, for numbers, how to write them.
function listTables() {
  const amounts = [["bytes", "bytes", size], ["count", "count", number]];
  const changes = [["bytes", "change", signed(size)], ["count", "count", signed(number)]];
  const holders = [["type", "type"], ["length", "entries", number]];
  const tables = [
    ["Retainers", data.why.retainers, [["name", "retainer"], ...holders, ...amounts]],
    ["Types", data.why.types, [["name", "type"], ...amounts, ["retained", "retained", size]]],
    ["Ranges", data.why.ranges, [["name", "use"], ...amounts]],
    ["Arenas", data.arenas, [["name", "arena"], ["used", "used", size], ["bytes", "free", size], ["trimmable", "trimmable", size]]],
  ];
  const ofSteps = (key) => data.diff.steps.flatMap((step, at) => step[key].map((row) => ({ ...row, step: at + 1 })));
  const step = ["step", "step", number];
  if (data.diff.steps.length) {
    const before = ["length_before", "entries before", number];
    tables.push(["Growth by retainer", ofSteps("retainers"), [["name", "retainer"], step, before, holders[1], ...changes]]);
    tables.push(["Growth by type", ofSteps("types"), [["name", "type"], step, ...changes]]);
  }
  for (const { name, retainers } of data.why.devices ?? []) {
    tables.push([`Retainers on ${name}`, retainers, [["name", "retainer"], ...holders, ...amounts]]);
    const own = (each) => each.devices?.find((device) => device.name === name)?.retainers ?? [];
    const grown = data.diff.steps.flatMap((each, at) => own(each).map((row) => ({ ...row, step: at + 1 })));
    if (grown.length) tables.push([`Growth on ${name}`, grown, [["name", "retainer"], step, holders[1], ...changes]]);
  }
  return tables.map(([title, rows, columns]) => ({ title, rows, columns }));
}

function showTables() {
  const FIRST_ROWS = 12, MORE_ROWS = 200;
  let table, order, shown;

  function drawRows() {
    const wanted = byId("search").value.toLowerCase();
    const rows = table.rows.filter((row) => `${row.name} ${row.type ?? ""}`.toLowerCase().includes(wanted));
    const key = (row) => row[order.key] ?? order.absent;
    rows.sort((a, b) => order.sign * ((key(a) > key(b)) - (key(a) < key(b))));
    const cell = (row, [key, , format]) =>
      html("td", { class: format ? "number" : "path" }, row[key] === undefined ? "" : (format ?? String)(row[key]));
    const line = (row) => html("tr", {}, ...table.columns.map((column) => cell(row, column)));
    byId("table").tBodies[0].replaceChildren(...rows.slice(0, shown).map(line));
    byId("shown").textContent = `${number(Math.min(shown, rows.length))} of ${number(rows.length)} rows`;
    byId("more").hidden = rows.length <= shown;
  }

  function sortBy([key, , format]) {
    order = { key, absent: format ? -Infinity : "", sign: order?.key === key ? -order.sign : format ? -1 : 1 };
    byId("table").querySelectorAll("th").forEach((heading, at) => {
      const direction = order.sign > 0 ? "ascending" : "descending";
      heading.setAttribute("aria-sort", table.columns[at][0] === key ? direction : "none");
    });
    drawRows();
  }

  function choose(chosen) {
    [table, order, shown] = [chosen, null, FIRST_ROWS];
    for (const other of tables) other.tab.setAttribute("aria-pressed", other === table);
    const heading = (column) =>
      html("th", { class: column[2] ? "number" : null }, html("button", { type: "button", onclick: () => sortBy(column) }, column[1]));
    byId("table").replaceChildren(html("thead", {}, html("tr", {}, ...table.columns.map(heading))), html("tbody", {}));
    sortBy(table.columns.find(([key]) => key === "bytes"));
  }

  const tables = listTables();
  for (const each of tables) each.tab = html("button", { type: "button", onclick: () => choose(each) }, each.title);
  byId("tabs").append(...tables.map((each) => each.tab));
  byId("search").addEventListener("input", drawRows);
  byId("more").addEventListener("click", () => { shown += MORE_ROWS; drawRows(); });
  choose(tables[0]);
}
