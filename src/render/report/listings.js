
function leaks() {
  const columns = [["bytes", "bytes", size], ["count", "blocks", number]];
  const spec = (owner) => ({ owner, key: "rows", heading: "leak headed by", columns, first: 5 });
  const { rows, remarks = [], devices = [] } = data.leaks;
  if (!rows.length && !devices.length) return null;
  return section("leaks", ofParent("Leaks"),
    note("Blocks that nothing refers to, by their likely cause. A row has the blocks that head a leak, with all that those lead to."),
    !data.isReliable && html("p", { class: "doubt" }, "The core is incomplete or damaged, so these may be no leaks, and others may be missing."),
    rows.length > 0 && table(spec(data.leaks)).node,
    remarks.map((remark) => note(prose(remark))),
    devices.map((it) => titledTable(`On ${it.device}`, spec(it))));
}

function tasks() {
  const columns = [["bytes", "bytes", size], ["count", "tasks", number]];
  const about = "Threads, coroutines, greenlets and goroutines, by where they wait. Their bytes are what each alone holds.";
  return data.tasks.length > 0 &&
    section("tasks", ofParent("Tasks"), table({ owner: data, key: "tasks", heading: "where they wait", columns, first: 5, about }).node);
}

function tables() {
  const { why } = data, [bytes, resident] = AMOUNTS, ranges = ["count", "ranges", number];
  const specs = [
    { title: "Retainers", owner: why, key: "retainers", heading: "retainer", columns: AMOUNTS,
      about: ["A ", term("retainer"), " is a variable or field at which memory accumulates. Rows do not overlap, and the smallest holders have none."] },
    { title: "Types", owner: why, key: "types", heading: "type", columns: [bytes, resident, ["count", "instances", number], ["retained", "retained", size]],
      about: ["Bytes are the objects' own, and ", term("retained"), " adds all that only they keep alive. ", data.typed] },
    { title: "Mappings", owner: data, key: "mappings", heading: "owner", columns: [["real", data.hasResidency ? "resident" : "touched", size], bytes, ranges],
      about: "Memory outside the allocators, by the object that points at it." },
    { title: "Ranges", owner: why, key: "ranges", heading: "use", columns: [bytes, resident, ranges],
      about: ["All ", term("writable memory"), ", by what it is used for."] },
    { title: "Arenas", owner: data, key: "arenas", heading: "arena", columns: [bytes, ...["used", "free", "trimmable"].map((key) => [key, key, size])],
      about: ["The used and the ", term("free"), " blocks of each ", term("arena"), "."] },
  ];
  const filled = specs.filter(({ owner, key }) => owner[key].length);
  return filled.length > 0 && section("tables", ofParent("Tables"), tabbedTables(filled));
}
