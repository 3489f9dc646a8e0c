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
    });
  });
}

function addSearch(table) {
  const field = document.createElement("input");
  field.type = "search";
  field.placeholder = field.ariaLabel = "Search the spans";
  field.addEventListener("input", () => {
    const wanted = field.value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
    }
  });
  table.parentElement.before(field);
}

function addZoom(graph) {
  graph.addEventListener("click", ({ target }) => {
    const name = target.closest("span");
    if (!name) return;
    graph.querySelectorAll(".zoomed").forEach((frame) => frame.classList.remove("zoomed"));
    for (let frame = name.parentElement; frame !== graph; frame = frame.parentElement) {
      frame.classList.add("zoomed");
    }
  });
}

document.querySelectorAll("table.sortable").forEach((table) => {
  addSorting(table);
  addSearch(table);
});
document.querySelectorAll(".flame").forEach(addZoom);
document.querySelectorAll(".scripted").forEach((hint) => (hint.hidden = false));
