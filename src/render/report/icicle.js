
// Each box is as wide as the memory that its path holds, and lies below the path that holds it.
function showIcicle() {
  const ROW_HEIGHT = 30, MOST_ROWS = 9, NARROWEST = 0.003, NARROWEST_LABELLED = 0.03, NARROWEST_SIZED = 0.11;
  const branches = data.branches, top = branches[0];
  for (const branch of branches) {
    branch.children = [];
    branch.above = branch === top ? null : branches[branch.parent];
    branch.path = (branch.above?.path ?? "") + branch.step;
    branch.above?.children.push(branch);
  }
  const label = (branch) => (branch === top ? "used heap" : branch.step.trim());
  let boxes, zoomed;

  function describe(branch) {
    const facts = [`${size(branch.bytes)} in ${number(branch.count)} blocks`, `${percent(branch.bytes, top.bytes)} of the used heap`];
    if (branch.members > 1) facts.push(`${number(branch.members)} of this path`);
    else if (branch.retained < 0.99 * branch.bytes) facts.push(`${size(branch.bytes - branch.retained)} shared with other holders`);
    if (branch.type) facts.push(branch.type);
    byId("detail").replaceChildren(html("b", { class: "path" }, branch.path || label(top)), "  " + facts.join(" · "));
  }

  // Returns the number of rows that it needed.
  function place(branch, left, row) {
    const width = branch === zoomed ? 1 : branch.bytes / zoomed.bytes;
    if (!(width >= NARROWEST) || row === MOST_ROWS) return row;
    const box = html("button", {
      type: "button",
      class: `path ${branch.tier}`,
      tabindex: -1,
      style: `left:${100 * left}%;width:${100 * width}%;top:${row * ROW_HEIGHT}px`,
      "aria-label": `${branch.path || label(top)}, ${size(branch.bytes)}`,
      onclick: () => zoom(branch === zoomed ? branch.above ?? top : branch, branch),
      onmouseenter: () => describe(branch),
      onfocus: () => enter(branch),
      onkeydown: (event) => move(event, branch),
    });
    if (width >= NARROWEST_LABELLED) box.append(label(branch));
    if (width >= NARROWEST_SIZED) box.append(html("span", {}, " " + size(branch.bytes)));
    boxes.set(branch, box);
    let rows = row + 1;
    for (const child of branch.children) {
      rows = Math.max(rows, place(child, left, row + 1));
      left += child.bytes / zoomed.bytes;
    }
    return rows;
  }

  // The picture is one stop for the Tab key.
  function enter(branch) {
    for (const [other, box] of boxes) box.tabIndex = other === branch ? 0 : -1;
    describe(branch);
  }

  function move(event, branch) {
    const siblings = branch.above?.children ?? [], at = siblings.indexOf(branch);
    const targets = { ArrowUp: branch.above, ArrowDown: branch.children[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] };
    if (event.key === "Escape") zoom(zoomed.above ?? top, zoomed);
    else if (event.key in targets) boxes.get(targets[event.key])?.focus();
    else return;
    event.preventDefault();
  }

  function zoom(branch, focused) {
    [zoomed, boxes] = [branch, new Map()];
    byId("icicle").style.height = `${place(branch, 0, 0) * ROW_HEIGHT}px`;
    byId("icicle").replaceChildren(...boxes.values());
    const crumbs = [];
    for (let at = branch; at; at = at.above) crumbs.unshift(at);
    const crumb = (at) => html("button", { type: "button", class: "path", onclick: () => zoom(at, at) }, label(at));
    byId("crumbs").replaceChildren(...crumbs.map(crumb));
    enter(branch);
    if (focused) (boxes.get(focused) ?? boxes.get(branch)).focus();
  }

  zoom(top, null);
}
