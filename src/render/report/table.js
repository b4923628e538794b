
const LEADS = [["cycle", "cycle:"], ["heaviest", "mostly in"], ["lead", "tied to"], ["guess", "perhaps from"], ["sample", "such as"]];

// What else the core tells of a row, a line each.
function leadsOf(row) {
  const lines = [["frame of", row.frame?.description], ...LEADS.map(([key, words]) => [words, row[key]])];
  return lines.filter(([, text]) => text).map(([words, text]) => html("div", { class: "lead" }, term(words), " ", code(text)));
}

function captionOf(row) {
  const before = isPresent(row.length_before) ? `${number(row.length_before)} → ` : "";
  const facts = [
    row.type,
    isPresent(row.length) && before + entries(row.length),
    row.shared ? `${size(Math.abs(row.shared))} shared with other holders` : null,
    row.example && `one is at ${row.example}`,
    row.remark,
  ].filter(isPresent);
  return [code(row.name), facts.length > 0 && [" ", html("span", { class: "faint" }, `(${facts.join(", ")})`)], leadsOf(row)];
}

// What follows a figure where the table has no columns.
function unitOf(heading, value) {
  if (typeof value !== "number" || heading === "bytes" || heading === "change") return null;
  return Math.abs(value) === 1 ? heading.replace(/s$/, "") : heading;
}

const searchedIn = (row) => [row.name, row.type, row.remark, ...LEADS.map(([key]) => row[key])].join(" ").toLowerCase();

// The rows of `owner[key]`, to sort and to search. A column is a row's key, a heading and how to write the value; one
// that no row has is left out. The first is the order to begin with, and the sum that is told of rows that are not shown.
function table({ owner, key, heading, columns, first = 10, caption = captionOf, about = null, none = "There are none." }) {
  const MORE_ROWS = 200, all = owner[key] ?? [], [weight, weightHeading, writeWeight] = columns[0];
  if (!all.length) return { node: note(none), search() {} };
  columns = columns.filter(([field]) => all.some((row) => isPresent(row[field])));
  const body = html("tbody", {}), status = html("span", { "aria-live": "polite" });
  const more = button({ onclick: () => { shown += MORE_ROWS; draw(); } }, "Show more");
  let order = { field: weight, sign: -1 }, shown = first, wanted = "";

  // A fall is as large a change as a rise.
  function rank(row) {
    const value = row[order.field];
    return typeof value === "string" ? value : Math.abs(value ?? 0);
  }

  function line(row) {
    const cell = ([field, label, write]) =>
      html("td", { class: "number", "data-label": label, "data-unit": unitOf(label, row[field]) }, isPresent(row[field]) && write(row[field], row) || null);
    return html("tr", {}, html("td", { class: "name" }, caption(row)), columns.map(cell));
  }

  function tally(rows) {
    const rest = rows.slice(shown), match = wanted && `${number(rows.length)} of ${counted(all.length, "row")} match “${wanted}”. `;
    if (!rest.length) return match;
    const amount = `${writeWeight(sum(rest, (row) => row[weight] ?? 0))}${weight === "bytes" ? "" : ` ${weightHeading}`}`;
    return `${match}Showing ${number(shown)} of ${number(rows.length)} rows; the rest ${rest.length > 1 ? "have" : "has"} ${amount}. `;
  }

  function draw() {
    const rows = all.filter((row) => !wanted || searchedIn(row).includes(wanted));
    rows.sort((a, b) => order.sign * ((rank(a) > rank(b)) - (rank(a) < rank(b))));
    refill(body, rows.slice(0, shown).map(line));
    status.textContent = tally(rows);
    more.hidden = rows.length <= shown;
    status.parentNode.hidden = !status.textContent;
    for (const [field, cell] of headings) {
      cell.setAttribute("aria-sort", field !== order.field ? "none" : order.sign > 0 ? "ascending" : "descending");
    }
  }

  function headingOf([field, label, write]) {
    const onclick = () => { order = { field, sign: order.field === field ? -order.sign : write ? -1 : 1 }; draw(); };
    return [field, html("th", { class: write ? "number" : "name", scope: "col" }, button({ onclick, title: meaningOf(label) }, label))];
  }

  const headings = [["name", heading], ...columns].map(headingOf);
  const node = html("div", { class: "listing" },
    about && note(about),
    html("table", { class: "rows" }, html("thead", { class: all.length === 1 && "of-one" }, html("tr", {}, headings.map(([, cell]) => cell))), body),
    html("p", { class: "faint tally" }, status, more),
    omission(owner, key, "row", writeWeight));
  draw();
  return { node, search(text) { wanted = text.trim().toLowerCase(); draw(); } };
}

// A table under a heading, unless it has no rows.
const titledTable = (title, spec) => spec.owner[spec.key]?.length > 0 && html("div", {}, html("h3", {}, title), table(spec).node);

// The `shared` of a process is the kernel's, and not that of a retainer.
const processRow = ({ shared, ...process }, program, remark) => ({ ...process, name: `${process.pid} ${program}`, remark });

const AMOUNTS = [["bytes", "bytes", size], ["resident", "resident", size], ["count", "blocks", number]];
const KERNEL_FIGURES = [["pss", "PSS"], ["rss", "RSS"], ["private", "private"]];
const COPIES = [["bytes", "copied", size], ["count", "blocks", (count) => count && number(count)], ["cause", "cause", String]];
