// The page reads well without this. It adds sorting and searching to tables, and zooming to flame graphs.
"use strict";

function addSorting(table) {
  const titles = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  titles.forEach((title, column) => {
    const button = document.createElement("button");
    button.append(...title.childNodes);
    title.append(button);
    title.addEventListener("click", () => {
      const rows = [...body.rows];
      const isNumeric = rows.some((row) => "value" in row.cells[column].dataset);
      const before = title.getAttribute("aria-sort");
      const ascends = before ? before === "descending" : !isNumeric;
      const number = (row) => Number(row.cells[column].dataset.value ?? -Number.MAX_VALUE);
      const text = (row) => row.cells[column].textContent;
      const compare = isNumeric ? (a, b) => number(a) - number(b) : (a, b) => text(a).localeCompare(text(b));
      body.append(...rows.sort((a, b) => (ascends ? compare(a, b) : compare(b, a))));
      titles.forEach((other) => other.removeAttribute("aria-sort"));
      title.setAttribute("aria-sort", ascends ? "ascending" : "descending");
      table.parentElement.scrollTop = 0;
    });
  });
}

function addSearch(table) {
  const field = document.createElement("input");
  field.type = "search";
  field.placeholder = field.ariaLabel = "Search the spans";
  const search = () => {
    const wanted = field.value.trim().toLowerCase();
    const rows = [...table.tBodies[0].rows];
    // A cell's tooltip has its whole path, and its text has its group and its plane.
    const texts = rows.map(({ cells: [name] }) => `${name.title}\n${name.textContent}`.toLowerCase());
    let matches = texts.map((text) => text.includes(wanted));
    if (!matches.includes(true)) {
      // A name that is copied from a finding may have been shortened, so its words suffice.
      const words = wanted.split(/[^\p{L}\p{N}_]+/u).filter(Boolean);
      matches = texts.map((text) => words.length > 0 && words.every((word) => text.includes(word)));
    }
    rows.forEach((row, index) => (row.hidden = !matches[index]));
    table.parentElement.scrollTop = 0;
  };
  field.addEventListener("input", search);
  // A browser would otherwise put the old text back after Back, without the rows following it.
  field.autocomplete = "off";
  addEventListener("pageshow", search);
  table.parentElement.before(field);
}

function addZoom(graph) {
  // The Tab key reaches the boxes from the top down to the chosen one, and those directly under that.
  const zoom = (chosen) => {
    graph.querySelectorAll(".zoomed").forEach((frame) => frame.classList.remove("zoomed"));
    graph.querySelectorAll("span").forEach((name) => (name.tabIndex = -1));
    for (let frame = chosen; frame !== graph; frame = frame.parentElement) {
      frame.classList.add("zoomed");
      frame.firstElementChild.tabIndex = 0;
    }
    chosen.querySelectorAll(":scope > div > span").forEach((name) => (name.tabIndex = 0));
  };
  graph.querySelectorAll("span").forEach((name) => (name.role = "button"));
  graph.addEventListener("click", ({ target }) => {
    const name = target.closest("span");
    if (name) zoom(name.parentElement);
  });
  graph.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    event.target.click();
  });
  zoom(graph.firstElementChild);
}

document.querySelectorAll("table.sortable").forEach((table) => {
  addSorting(table);
  addSearch(table);
});
document.querySelectorAll(".flame").forEach(addZoom);
document.querySelectorAll(".scripted").forEach((hint) => (hint.hidden = false));
