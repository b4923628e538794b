
// The page follows the system's theme until the reader chooses one.
function themeButton() {
  const KEY = "heapcore-theme", system = matchMedia("(prefers-color-scheme: dark)");
  // A browser may deny storage to a file. The choice then lasts for this entry of the history.
  const stored = (use) => { try { return use(localStorage); } catch { return null; } };
  let chosen = stored((storage) => storage.getItem(KEY)) ?? history.state?.theme;
  const isDark = () => (chosen ? chosen === "dark" : system.matches);

  function apply() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    toggle.textContent = isDark() ? "Light theme" : "Dark theme";
  }

  function choose() {
    chosen = isDark() ? "light" : "dark";
    stored((storage) => storage.setItem(KEY, chosen));
    history.replaceState({ ...history.state, theme: chosen }, "");
    apply();
  }

  const toggle = button({ id: "theme", onclick: choose });
  system.addEventListener("change", apply);
  apply();
  return toggle;
}
