
// A tree of parts that add up. A column is a heading and a part's figure; the first gives the bars and the shares.
function partsTable(top, columns) {
  const FIRST_PARTS = 4, SMALLEST_SHARE = 0.01, figure = columns[0][1], all = figure(top);

  function line(part, depth, name = term(part.name)) {
    const bar = { class: `bar ${toneOf(part.name)}`, style: `--share:${(100 * figure(part)) / Math.max(all, 1)}%` };
    return html("tr", part.parts?.length ? { class: "whole" } : bar,
      html("td", { class: "name", style: `--depth:${depth}` }, name),
      columns.map(([, of], at) => html("td", { class: "number" }, (at ? sizeIfAny : size)(of(part)))),
      html("td", { class: "number share" }, percent(figure(part), all)));
  }

  // Files and kinds of mappings may be many. The parts of the heap, which are terms, are always shown.
  function lines(part, depth) {
    const parts = part.parts ?? [], named = parts.filter((it) => !TERMS.has(termOf(it.name)));
    const small = named.sort((a, b) => figure(b) - figure(a)).filter((it, at) => at >= FIRST_PARTS || figure(it) < SMALLEST_SHARE * all);
    const below = (its) => its.flatMap((it) => lines(it, depth + 1));
    const unfold = (row, ...rows) => () => row.replaceWith(...rows, ...below(small));
    if (!small.length) return [line(part, depth), ...below(parts)];
    const link = button({ class: "link" }, small.length < parts.length ? `${number(small.length)} more` : `(${counted(small.length, "part")})`);
    if (small.length === parts.length) {
      const whole = line({ ...part, parts: [] }, depth, [term(part.name), " ", link]);
      link.onclick = unfold(whole, line(part, depth));
      return [whole];
    }
    const totals = Object.keys(small[0]).filter((key) => typeof small[0][key] === "number").map((key) => [key, sum(small, (it) => it[key])]);
    const rest = line({ name: "", ...Object.fromEntries(totals) }, depth + 1, link);
    link.onclick = unfold(rest);
    return [line(part, depth), ...below(parts.filter((it) => !small.includes(it))), rest];
  }

  const headings = html("tr", {}, html("td", {}), columns.map(([name]) => html("th", { class: "number", scope: "col" }, term(name))),
    html("th", { class: "number share", scope: "col" }, "share"));
  return html("table", { class: columns.length > 2 ? "parts crowded" : "parts" }, html("thead", {}, headings), html("tbody", {}, lines(top, 0)));
}

function memory() {
  const { memory: writable, resident, family } = data.why, title = ofParent("Where the memory is");
  if (!resident) {
    const [real, absent] = data.hasResidency ? ["resident", "not resident"] : ["touched", "untouched"];
    return section("memory", title, partsTable(writable, [[real, (it) => it.real], [absent, (it) => it.bytes - it.real]]));
  }
  const figures = [["RSS", "rss"], ["PSS", "pss"], ["private", "private"], ...(resident.swap ? [["swap", "swap"]] : [])];
  return section("memory", title,
    partsTable(resident.tree, figures.map(([name, key]) => [name, (it) => it[key]])),
    note(`Of ${size(writable.bytes)} of `, term("writable memory"), `, ${size(writable.bytes - writable.real)} is `, term("not resident"), "."),
    resident.hugetlb > 0 && note(`It also has ${size(resident.hugetlb)} of hugetlb pages, which RSS leaves out.`),
    !family && data.cgroup && note(prose(data.cgroup)));
}
