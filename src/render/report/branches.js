
// The branches of a picture, linked into a tree whose top is the first.
function treeOf({ device, branches: flat }) {
  const branches = flat.map((it) => ({ ...it })), top = branches[0];
  const all = data.why.devices?.find((it) => it.name === device);
  // No path leads to these blocks, but the top is all that is allocated.
  if (all?.ownerless) {
    const bytes = all.ownerless, count = Math.max(0, all.count - top.count);
    branches.push({ parent: 0, step: "(no owner found)", tone: "live", members: 1, count, bytes, retained: bytes });
    Object.assign(top, { bytes: top.bytes + bytes, count: top.count + count });
  }
  branches.forEach((branch, index) => {
    const above = index ? branches[branch.parent] : null;
    const name = above ? branch.step.trim() : device ? `allocated on ${device}` : "used heap";
    Object.assign(branch, { index, above, top, name, children: [], path: above ? above.path + branch.step : "" });
    above?.children.push(branch);
  });
  return branches;
}

const pathOf = (branch) => branch.path || branch.name;
const marked = (format) => (value, branch) => (branch.estimated ? `~${format(Number(value.toPrecision(3)))}` : format(value));

// The objects at a path are not its blocks, which are those of all that they hold too.
function membersOf(branch) {
  if (branch.members < 2) return branch.type;
  const many = marked(number)(branch.members, branch);
  if (!branch.type) return `${many} at this path`;
  return branch.mixed ? `${many} objects, ${branch.type} and others` : `${many} × ${branch.type}`;
}

function descriptionOf(branch) {
  const { top, bytes, count, retained } = branch, amount = (value) => marked(size)(value, branch);
  const facts = [
    membersOf(branch),
    isPresent(branch.length) && entries(branch.length),
    branch !== top && `${percent(bytes, top.bytes)} of ${size(top.bytes)}`,
    branch !== top && branch.members === 1 && retained < 0.99 * bytes && `${amount(bytes - retained)} shared with other holders`,
    branch.estimated && term("estimate", "estimated from a sample"),
  ];
  const held = [`holds ${amount(bytes)} in ${marked(number)(count, branch)} `, term("blocks", count === 1 ? "block" : "blocks")];
  return [html("b", {}, code(pathOf(branch))), html("div", {}, joined([facts[0], facts[1], held, ...facts.slice(2)], " · ")), leadsOf(branch)];
}

// The branches below one, however small.
function branchTable(branch, open) {
  const caption = (it) => [button({ class: "link", onclick: (event) => open(it, event) }, code(it.name)), " ", html("span", { class: "faint" }, membersOf(it))];
  const rest = branch.bytes - sum(branch.children, (it) => it.bytes), isEstimate = branch.children.some((it) => it.estimated);
  const columns = [["bytes", "bytes", (bytes, row) => marked(size)(bytes, row ?? { estimated: isEstimate })], ["count", "blocks", marked(number)]];
  return [
    table({ owner: branch, key: "children", heading: "path", columns, caption, first: 6, none: "The picture goes no further here." }).node,
    rest > 0 && branch.children.length > 0 &&
      note(`The other ${isEstimate ? "~" : ""}${size(rest)} is in `, branch.above && "its own blocks, or in ", "paths that were too small to follow."),
  ];
}
