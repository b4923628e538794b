
function header() {
  const names = data.growth?.names;
  const extent = names && ` · the last of ${names.length}, from ${names[0]}`;
  return html("header", {}, html("h1", {}, data.core), themeButton(), note(data.process, extent));
}

// With several cores the growth comes first: what piles up in a variable is no leak, but is what the reader looks for.
function headline() {
  const { growth, why } = data, first = (text) => html("p", { id: "headline" }, prose(text));
  if (!growth) return first(why.conclusion);
  const keptByAVariable = growth.steps.at(-1).verdict === "used" &&
    [" Memory that piles up in a variable counts as ", term("live"), ", not as ", term("leaked"), "."];
  return [first(growth.headline), html("p", { id: "conclusion" }, html("b", {}, `In ${growth.names.at(-1)}: `), prose(why.conclusion), keptByAVariable)];
}

function warnings() {
  const FIRST = 5, items = data.warnings.map((warning) => html("li", {}, warning));
  return items.length > 0 &&
    section("warnings", "Warnings", foldedList(html("ul", {}), items, FIRST, "warning"), omission(data, "warnings", "warning"));
}

function findings() {
  const FIRST = 5;
  const item = ({ title, evidence, mend, command, pid }) =>
    html("li", {}, html("b", {}, prose(title)), html("p", {}, prose(`${evidence} ${mend}`)),
      note(`To dig deeper, at heapcore's prompt${pid ? ` for process ${pid}` : ""}: `, code(command)));
  const items = data.why.findings.map(item);
  return section("findings", "Findings",
    items.length ? foldedList(html("ol", {}), items, FIRST, "finding") : html("p", {}, "Nothing stands out."),
    omission(data.why, "findings", "finding"));
}

function footer() {
  const lostIn = (value) => typeof value !== "object" || !value ? 0 :
    sum(Object.values(value.omitted ?? {}), (lost) => lost.count) + sum(Object.values(value), lostIn);
  const lost = lostIn(data);
  return html("footer", {}, note(
    `Made by heapcore ${data.version}. `,
    data.hasValues ? "It includes keys, samples and arguments from the process." : "Keys, samples and arguments from the process are left out.",
    lost > 0 && ` To stay small, it leaves out ${counted(lost, "row")} of its longest lists.`));
}
