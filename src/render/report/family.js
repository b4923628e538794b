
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
    return processRow(process, program, role);
  }

  const columns = [...KERNEL_FIGURES.map((it) => [...it, size]), ["copied", "copied", sizeIfAny]];
  const rows = { processes: why.processes.map(row), omitted: why.omitted };
  const copies = (title, key, about) => ({ title, owner: why, key, heading: "variable", columns: COPIES, about });
  const children = why.groups.slice(1), spokesman = (group) => captions.get(group.pid)?.spokesman;
  const own = (group) => ({ title: `Own in ${group.pid}`, owner: group, key: "retainers", heading: "retainer", columns: AMOUNTS,
    about: `What holds the bytes that are private and no copy, in ${spokesman(group)}.` });
  const weight = ({ owner, key }) => sum(owner[key], (it) => it.bytes) * (owner.pids?.length ?? 1);
  const specs = [
    copies("Copied by the children", "copied", "Pages that were shared since the fork, by the variables on them, summed over the children."),
    copies("Copied by the parent", "copied_by_parents", "Pages that the parent wrote to while its children still share them."),
    ...children.filter(spokesman).map(own),
  ].filter(weight).sort((a, b) => weight(b) - weight(a));
  const unseen = sum(children.filter((it) => !spokesman(it)), (it) => it.pids.length);
  return section("processes", "Processes",
    table({ owner: rows, key: "processes", heading: "process", columns }).node,
    specs.length > 0 && tabbedTables(specs.map((spec) => ({ ...spec, first: 5 }))),
    unseen > 0 && note(`${counted(unseen, "process", "processes")} in smaller groups ${unseen > 1 ? "were" : "was"} not looked into.`),
    note("The sections below are of the parent. For the same of a child, make a report of its core."));
}
