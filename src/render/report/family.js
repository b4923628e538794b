
function familyMemory() {
  const { pss, parts } = data.why.family, top = { name: "the family", bytes: pss, parts: parts.filter((it) => it.bytes > 0) };
  return section("family", "Where the family's memory is",
    partsTable(top, [["PSS", (it) => it.bytes]]), data.cgroup && note(prose(data.cgroup)));
}

function processes() {
  const { why } = data, captions = new Map(why.captions.map((it) => [it.pid, it]));
  const groups = new Map(why.groups.flatMap((group) => group.pids.map((pid) => [pid, group])));

  function row(process) {
    const group = groups.get(process.pid), alike = group?.pids.length ?? 1;
    const role = group === why.groups[0] ? "the parent" : group?.odd ? "the odd one out" : alike > 1 && `one of ${alike} alike`;
    const program = group?.pid === process.pid && captions.get(process.pid)?.program || process.name;
    return { ...process, name: `${process.pid} ${program}`, remark: role };
  }

  const columns = [...KERNEL_FIGURES.map((it) => [...it, size]), ["copied", "copied", sizeIfAny]];
  const rows = { processes: why.processes.map(row), omitted: why.omitted };
  const copies = (title, key) => titledTable(title, { owner: why, key, heading: "variable", columns: COPIES, first: 5 });
  const children = why.groups.slice(1), isSeen = (group) => Boolean(captions.get(group.pid)?.spokesman);
  const own = (group) => titledTable(`Private and no copy, in ${captions.get(group.pid).spokesman}`,
    { owner: group, key: "retainers", heading: "retainer", columns: AMOUNTS, first: 3 });
  const unseen = sum(children.filter((it) => !isSeen(it)), (it) => it.pids.length);
  return section("processes", "Processes",
    table({ owner: rows, key: "processes", heading: "process", columns }).node,
    copies("Pages that the children copied, summed over them", "copied"),
    copies("Pages that the parent copied", "copied_by_parents"),
    children.filter(isSeen).map(own),
    unseen > 0 && note(`${counted(unseen, "process", "processes")} in smaller groups ${unseen > 1 ? "were" : "was"} not looked into.`),
    note("The sections below are of the parent. For the same of a child, make a report of its core."));
}
