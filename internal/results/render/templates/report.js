// The page is whole without this. It adds sorting and filters, opens the section that a link leads to, and unfolds
// what is to be printed for browsers that print no folded part by themselves.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function sortKey(cell) {
  const text = cell.textContent;
  if (!cell.classList.contains("n")) return text;
  const value = parseFloat(text.replace("±", ""));
  if (Number.isNaN(value)) return -Infinity;
  return /^\S+ ms/.test(text) ? value / 1000 : value;
}

function sortBy(header) {
  const table = header.closest("table");
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of all("th", table)) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = all("tbody tr", table).map(row => ({row, key: sortKey(row.cells[header.cellIndex])}));
  const compare = (a, b) => typeof a === "string" ? a.localeCompare(b, "en", {numeric: true}) : a - b || 0;
  rows.sort((a, b) => sign * compare(a.key, b.key));
  table.tBodies[0].append(...rows.map(({row}) => row));
}

for (const header of all("th")) header.tabIndex = 0;
addEventListener("click", event => event.target.matches("th") && sortBy(event.target));
addEventListener("keydown", event => event.key === "Enter" && event.target.matches("th") && sortBy(event.target));

function addFilter(list, items) {
  const input = document.createElement("input");
  input.type = "search";
  input.placeholder = input.ariaLabel = `Filter ${items.length} ${list.dataset.filter}`;
  const textOf = item => [...(item.querySelector("summary") ?? item).children].map(part => part.textContent).join(" ");
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const item of items) item.hidden = !words.every(word => textOf(item).toLowerCase().includes(word));
    for (const rest of all(":scope > details:not([data-item])", list)) rest.open = true;
  });
  list.before(input);
}

for (const list of all("[data-filter]")) {
  const items = all(list.dataset.filter === "rows" ? "tbody tr" : "[data-item]", list);
  if (items.length > 12) addFilter(list, items);
}

addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (link) document.querySelector(link.hash).closest("section")?.querySelector(".folded")?.setAttribute("open", "");
});

addEventListener("beforeprint", () => {
  const folded = all("details:not([open], .bulk)");
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach(part => { part.open = false; }), {once: true});
});
