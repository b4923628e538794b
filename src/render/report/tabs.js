
// One of several tables at a time, with a search. On paper all are shown.
function tabbedTables(specs, { chosen, onchoose } = {}) {
  const input = html("input", { type: "search", placeholder: "Search", "aria-label": "Search the table", oninput: () => search() });
  const tabs = specs.map((spec) => {
    const listing = table(spec), tab = { title: spec.title, listing };
    tab.button = button({ onclick: () => { choose(tab); onchoose?.(tab.title); } }, spec.title);
    tab.panel = html("div", { class: "panel" }, html("h3", {}, spec.title), listing.node);
    return tab;
  });
  let current;
  const search = () => current.listing.search(input.value);

  function choose(tab) {
    current?.listing.search("");
    current = tab;
    for (const other of tabs) {
      other.button.setAttribute("aria-pressed", other === tab);
      other.panel.classList.toggle("chosen", other === tab);
    }
    search();
  }

  choose(tabs.find((tab) => tab.title === chosen) ?? tabs[0]);
  const buttons = html("div", { class: "tabs", role: "group", "aria-label": "Table" }, tabs.map((tab) => tab.button));
  return [html("div", { class: "controls" }, buttons, input), tabs.map((tab) => tab.panel)];
}
