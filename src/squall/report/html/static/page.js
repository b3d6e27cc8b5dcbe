// The links to sections, the theme switch, and the reloading of a live page.
{
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");

  for (const section of document.querySelectorAll("section[id]")) {
    const link = document.createElement("a");
    link.href = `#${section.id}`;
    link.textContent = section.querySelector("h2").textContent;
    document.querySelector("nav").append(link);
  }

  // A diagram that is wider than the screen starts at its trouble.
  for (const diagram of document.querySelectorAll(".diagram:has(.marked)")) {
    const { left, width } = diagram.querySelector(".marked").getBoundingClientRect();
    diagram.scrollLeft = left + width / 2 - innerWidth / 2;
  }

  // The choice is kept in the history entry, so that it outlasts a reload and stores nothing.
  if (history.state?.theme) root.dataset.theme = history.state.theme;
  const themeSwitch = document.getElementById("theme");
  themeSwitch.hidden = false;
  themeSwitch.addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
    root.dataset.theme = isDark ? "light" : "dark";
    history.replaceState({ theme: root.dataset.theme }, "");
  });

  const IN_USE = `.event[open], .list [open], .zoomed, .canvas:hover, :focus-visible,
    #search:not(:placeholder-shown)`;
  const isBeingRead = () => document.querySelector(IN_USE) || !getSelection().isCollapsed;
  if (document.body.dataset.refreshS) {
    const reload = () => document.hidden || isBeingRead() || location.reload();
    setInterval(reload, document.body.dataset.refreshS * 1000);
  }
}
