
// From low addresses to high. A cell is filled as high as it is used.
function mapOf({ name, used, free, cells }) {
  // One live block is enough to pin a cell, so it must be seen.
  const LOWEST = 8, caption = `${size(used)} used, ${size(free)} free`;
  const outline = cells.map((share) => `V${100 - (share && Math.max(share, LOWEST))}h1`).join("");
  const frame = { class: "map", viewBox: `0 0 ${cells.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `${name}: ${caption}` };
  return html("figure", {}, html("figcaption", {}, code(name), " ", html("span", { class: "faint" }, caption)),
    svg("svg", frame, svg("path", { d: `M0 100${outline}V100z` })));
}

function maps() {
  const FIRST = 4, { count, bytes } = data.unmapped;
  if (!data.maps.length) return null;
  return section("maps", ofParent("Used and free memory in each heap"),
    data.freeMemory && html("p", {}, prose(data.freeMemory)),
    note(html("span", { class: "part" }, swatch("live"), "used"), html("span", { class: "part" }, swatch("free"), term("free")), "Addresses rise from left to right. Blocks count in full here, even where their pages were never written."),
    foldedList(html("div", {}), data.maps.map(mapOf), FIRST, "map"),
    omission(data, "maps", "map"),
    count > 0 && note(`Another ${size(bytes)} has no map, since it lies in no arena or in a small one. The table of arenas has it.`));
}
