// The table and the legend.

const MOST_METRIC_COLUMNS = 30;
const RESTING_MS = 80; // A mouse that only passes over the rows redraws nothing.
const sorting = { column: null, isReversed: false };

function drawTable() {
  const metrics = report.columns.filter((column) => column.kind === "metrics" && isSought(column.title));
  const shown = new Set(metrics.slice(0, MOST_METRIC_COLUMNS));
  const columns = report.columns.filter((column) => column.kind !== "metrics" || shown.has(column));
  const order = sorting.column?.orders[Number(sorting.isReversed)] ?? [...report.series.keys()];
  const all = element("input", { type: "checkbox", id: "all", ariaLabel: "Show all" });
  all.onclick = () => setHidden(report.series, !all.checked);
  const head = element("tr", {}, element("th", {}, all), ...columns.map(heading));
  byId("table").replaceChildren(head, ...order.map((number) => tableRow(number, columns)));
  const more = ` The table has ${shown.size} of ${metrics.length} metrics; search for others.`;
  byId("table-note").textContent = report.note + (metrics.length > shown.size ? more : "");
  markHidden();
}

function heading(column) {
  const button = element("button", { title: column.title }, column.title);
  const cell = element("th", { className: column.is_numeric ? "number" : "" }, button);
  if (sorting.column === column) cell.ariaSort = sorting.isReversed ? "descending" : "ascending";
  cell.onclick = () => {
    Object.assign(sorting, { column, isReversed: sorting.column === column && !sorting.isReversed });
    drawTable();
    byId("table").querySelector("[aria-sort] button").focus();
  };
  return cell;
}

function tableRow(number, columns) {
  const series = report.series[number];
  const cells = columns.map(({ title, cells, is_numeric }) => {
    const text = cells[number];
    const content = title === "status" ? statusWord(text) : text;
    return element("td", { className: is_numeric ? "number" : "", title: text }, content);
  });
  const details = element("button", { hidden: !series.runs.length, title: "Details", ariaLabel: "Details" }, "i");
  details.onclick = (event) => {
    event.stopPropagation();
    for (const run of series.runs) byId("runs").children[run].open = true;
    byId("runs").children[series.runs[0]].scrollIntoView();
  };
  const box = element("input", { type: "checkbox", ariaLabel: `Show ${series.label}` });
  const first = element("td", {}, box, dot(series), details);
  series.row = element("tr", { onclick: (event) => toggle(series, event) }, first, ...cells);
  return series.row;
}

function drawLegend() {
  for (const series of report.series) {
    series.key = element("button", { onclick: (event) => toggle(series, event) }, dot(series), series.label);
    byId("legend").append(series.key);
  }
  const showWithoutTable = (entries) => (byId("legend").hidden = entries.at(-1).isIntersecting);
  new IntersectionObserver(showWithoutTable, { rootMargin: "-100px 0px 0px" }).observe(byId("table").parentNode);
}

function followMouse({ target, pointerType }) {
  const series = report.series.find(({ row, key }) => row.contains(target) || key.contains(target));
  if (pointerType !== "mouse" || series === pointedAt) return;
  pointedAt = series;
  for (const card of cards) if (card.querySelector(".chart")) card.ariaBusy = "true";
  drawNext(RESTING_MS);
}

function toggle(series, event) {
  if (event.altKey) report.series.forEach((other) => hidden.add(other));
  setHidden([series], !hidden.has(series));
}

function setHidden(some, isHidden) {
  for (const series of some) isHidden ? hidden.add(series) : hidden.delete(series);
  markHidden();
  redraw();
}

function markHidden() {
  for (const series of report.series) {
    for (const part of [series.row, series.key]) part.classList.toggle("off", hidden.has(series));
    series.row.querySelector("input").checked = !hidden.has(series);
  }
  const count = hidden.size;
  Object.assign(byId("all"), { checked: !count, indeterminate: count > 0 && count < report.series.length });
}
