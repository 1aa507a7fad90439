// Small aids on every staff page. Each page works without them.

// On a phone a listing's rows become cards, in which each cell shows its column's heading.
function labelCells(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => (cell.querySelector(".visually-hidden") ? "" : cell.textContent.trim()));
  for (const cell of table.querySelectorAll("tbody td:not(:first-child)")) {
    if (headings[cell.cellIndex] && cell.textContent.trim()) cell.dataset.label = headings[cell.cellIndex];
  }
}

function enhance(root) {
  root.querySelectorAll(".listing:has(thead)").forEach(labelCells);
  for (const wrap of root.querySelectorAll(".table-wrap")) scrollWatcher.observe(wrap);
  const figures = root.querySelectorAll(".plot");
  if (figures.length) import("./plots.js").then(({ show }) => figures.forEach(show));
}

// A table that scrolls must be reachable by keyboard; one that fits should not cost a Tab.
const scrollWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});

async function copy(button) {
  const source = document.querySelector(button.dataset.copy);
  const announcer = document.getElementById("announcer");
  try {
    await navigator.clipboard.writeText(source.textContent.trim());
  } catch {
    // Browsers refuse the clipboard over plain HTTP, so leave the text ready for Ctrl+C.
    source.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(source);
    source.scrollIntoView({ block: "nearest" });
    return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = announcer.textContent = announcer.dataset.copied;
  setTimeout(() => {
    button.textContent = button.dataset.label;
    announcer.textContent = "";
  }, 2000);
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-print]")) print();
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
  if (!target.closest(".account")) document.querySelector(".account")?.removeAttribute("open");
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".account")?.removeAttribute("open");
});

// A double click sends once. The pause is short because a form that starts a download never leaves the page.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 2000);
});

document.addEventListener("htmx:afterSettle", () => enhance(document));
enhance(document);
