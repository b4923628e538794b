
// Each box is as wide as the memory that its path holds, and lies below the path that holds it.
// `open` is asked for each zoom, with the branch to focus and the event.
function icicle(open, describe) {
  const MOST_ROWS = 9, NARROWEST = 0.006;
  const node = html("div", { id: "icicle", role: "group", tabindex: -1, "aria-label": "Memory by the path that holds it" });
  const cuts = note();
  let boxes, zoomed, rows, isCutBelow;

  const placed = (left, bytes, row) => `left:${(100 * left) / zoomed.bytes}%;width:${(100 * bytes) / zoomed.bytes}%;--row:${row}`;
  const isWide = (bytes) => bytes > 0 && bytes >= NARROWEST * zoomed.bytes;

  function boxOf(branch, style) {
    const amount = marked(size)(branch.bytes, branch);
    return button({
      class: `${branch.tone}${branch.estimated ? " estimated" : ""}`,
      tabindex: -1,
      style,
      "aria-label": `${pathOf(branch)}, ${amount}`,
      onclick: (event) => open(branch === zoomed ? branch.above : branch, branch, event),
      // A box that a zoom puts under a resting pointer is not the one that the reader chose.
      onmousemove: () => describe(branch),
      onfocus: () => enter(branch),
      onkeydown: (event) => move(event, branch),
    }, html("span", {}, branch.name, html("span", { class: "amount" }, ` ${amount}`)));
  }

  // Those that are too narrow share a box, which leads to their parent.
  function boxOfSmall(small, left, row) {
    const bytes = sum(small, (it) => it.bytes), { above } = small[0], words = `${number(small.length)} smaller`;
    const title = `${words}: ${marked(size)(bytes, { estimated: small.some((it) => it.estimated) })}`;
    const onclick = (event) => open(above, above, event, true);
    return isWide(bytes) && button({ class: "small", tabindex: -1, style: placed(left, bytes, row), title, onclick }, html("span", {}, words));
  }

  function place(branch, left, row) {
    boxes.set(branch, boxOf(branch, row ? placed(left, branch.bytes, row) : "left:0;width:100%;--row:0"));
    const wide = branch.children.filter((it) => isWide(it.bytes)), small = branch.children.filter((it) => !isWide(it.bytes));
    rows = Math.max(rows, row + 1);
    if (row + 1 === MOST_ROWS) {
      isCutBelow ||= wide.length > 0;
      return boxes.get(branch);
    }
    const below = wide.map((child) => {
      left += child.bytes;
      return place(child, left - child.bytes, row + 1);
    });
    const rest = small.length > 0 && boxOfSmall(small, left, row + 1);
    if (rest) rows = Math.max(rows, row + 2);
    return [boxes.get(branch), below, rest];
  }

  // The picture is one stop for the Tab key.
  function enter(branch) {
    for (const [other, box] of boxes) box.tabIndex = other === branch ? 0 : -1;
    describe(branch);
  }

  function move(event, branch) {
    const drawn = (it) => (it?.children ?? []).filter((child) => boxes.has(child));
    const siblings = drawn(branch.above), at = siblings.indexOf(branch);
    const targets = { ArrowUp: branch.above, ArrowDown: drawn(branch)[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] };
    // Alt with an arrow is the browser's Back or Forward.
    if (!(event.key in targets) || event.altKey || event.metaKey || event.ctrlKey) return;
    boxes.get(targets[event.key])?.focus();
    event.preventDefault();
  }

  function draw(branch, focused) {
    [zoomed, boxes, rows, isCutBelow] = [branch, new Map(), 0, false];
    refill(node, place(branch, 0, 0)).style.setProperty("--rows", rows);
    cuts.textContent = isCutBelow ? `Only ${MOST_ROWS} levels are drawn; zoom in to see those below.` : "";
    enter(branch);
    if (focused) (boxes.get(focused) ?? boxes.get(branch)).focus();
  }

  return { node: [node, cuts], draw };
}
