// The report's page. Users' text is only ever put in text nodes. Plotly, which reads markup, gets numbers alone.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

const PALETTE = [
  "#3b7ddd", "#f08a24", "#2fa866", "#e0484d", "#9467d8", "#1cb0c4", "#e066b3", "#a9a720", "#a9714b", "#8490a3",
];
const ARRAYS = { u4: Uint32Array, f4: Float32Array, f8: Float64Array };
const MOST_METRIC_COLUMNS = 30;
const MOST_TOOLTIP_ROWS = 10;
const MOST_FAINT_LINES = 10;
const MOST_FLATTENING = 5;
const MOST_TICKS = 7;
const FADED = 0.12;
const RESTING_MS = 80; // A mouse that only passes over the rows redraws nothing.

const hidden = new Set();
let pointedAt; // The series under the mouse, in the table or the legend.
const sorting = { column: null, isReversed: false };

// A series is what gets one colour: a run, or a group of runs.
report.series.forEach((series, number) => {
  series.color = PALETTE[number] ?? `hsl(${Math.round(number * 137.5) % 360}, 60%, ${45 + (number % 3) * 8}%)`;
  for (const run of series.runs) report.runs[run].series = series;
});

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const dot = (series) => element("span", { className: "dot", style: `background: ${series?.color ?? "var(--line)"}` });
const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const soughtWords = () => byId("search").value.toLowerCase().split(" ");
const isSought = (name) => soughtWords().every((word) => name.toLowerCase().includes(word));
const stepText = (step) => `step ${step.toLocaleString("en")}`;
const numberText = (value) => String(Number.isInteger(value) && value < 1e15 ? value : Number(value.toPrecision(5)));

function statusWord(status) {
  const word = element("span", {}, status);
  word.dataset.status = status;
  return word;
}

function unpack([type, base64]) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return Array.from(new ARRAYS[type](bytes.buffer));
}

// The table and the legend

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

// Charts

function chosenSteps() {
  return ["from", "to"].map((id) => (byId(id).value === "" ? null : byId(id).valueAsNumber));
}

function zoom(from, to) {
  byId("from").value = from;
  byId("to").value = to;
  redraw();
}

function resetZoom() {
  for (const chart of document.querySelectorAll(".chart")) chart.chosenHeights = null;
  zoom("", "");
}

function axis(more) {
  const line = themeColor("line");
  return { gridcolor: line, linecolor: line, zeroline: false, exponentformat: "e", ticklabelstandoff: 4, ...more };
}

function plot(chart, traces, xaxis, yaxis) {
  const cursor = { showspikes: true, spikemode: "across", spikethickness: 1, spikedash: "solid" };
  const layout = {
    xaxis: axis({ showline: true, nticks: MOST_TICKS, ...cursor, spikecolor: themeColor("faint"), ...xaxis }),
    yaxis: axis(yaxis),
    margin: { l: 58, r: 14, t: 8, b: 26 }, // Fitting it to the labels would draw each chart twice.
    font: { family: "system-ui, sans-serif", size: 11, color: themeColor("faint") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    hoverdistance: -1,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger has to scroll the page.
  };
  Plotly.react(chart, traces, layout, { displayModeBar: false, showTips: false, doubleClick: false });
}

// `lines` are what the tooltip reads: each has a series, x, y, and `textAt(index)`.
function plotOverSteps(chart, traces, lines, heights) {
  const [from, to] = chosenSteps();
  const type = byId("log").checked && lines.some((line) => line.y.some((y) => y > 0)) ? "log" : "linear";
  const range = chart.chosenHeights?.[type] ?? heights;
  const autorange = from === null ? (to === null ? true : "min") : to === null ? "max" : false;
  const isNew = !chart.lines;
  chart.lines = lines;
  const isLarge = lines.some((line) => line.y.some((y) => Math.abs(y) > 1000));
  const first = from ?? Math.min(...lines.map((line) => line.x[0]));
  const last = to ?? Math.max(...lines.map((line) => line.x.at(-1)));
  const wholeSteps = Math.abs(last - first) < MOST_TICKS && { dtick: 1 };
  plot(chart, traces, { range: [from, to], autorange, exponentformat: "SI", ...wholeSteps },
    { type, range, autorange: !range, exponentformat: isLarge ? "SI" : "e", minorloglabels: "complete" });
  if (!isNew) return;
  chart.on("plotly_relayout", (change) => {
    const hasMoved = (name) => Object.keys(change).some((key) => key.startsWith(`${name}.range`));
    const { xaxis, yaxis } = chart.layout;
    if (hasMoved("yaxis")) chart.chosenHeights = { [yaxis.type]: [...yaxis.range] };
    if (hasMoved("xaxis")) zoom(Math.floor(xaxis.range[0]), Math.ceil(xaxis.range[1]));
  });
  chart.on("plotly_doubleclick", resetZoom);
  chart.on("plotly_hover", ({ points: [point], event }) => showTooltip(chart.lines, point, event));
  chart.on("plotly_unhover", () => (byId("tooltip").hidden = true));
}

function nearest(xs, x) {
  return xs.reduce((best, each, i) => (Math.abs(each - x) < Math.abs(xs[best] - x) ? i : best), 0);
}

function showTooltip(lines, point, event) {
  const found = lines.map((line) => {
    const index = nearest(line.x, point.x);
    return { line, index, y: line.y[index], distance: Math.abs(line.y[index] - point.y) };
  });
  const rank = ({ line, distance }) => (line === lines[point.data.meta] ? -1 : isNaN(distance) ? Infinity : distance);
  const rows = found.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_TOOLTIP_ROWS).sort((a, b) => b.y - a.y);
  const table = element("table", {}, row("th", [stepText(point.x)]));
  for (const { line, index } of rows) {
    const name = element("span", {}, dot(line.series), line.label ?? line.series.label);
    const step = element("small", {}, line.x[index] === point.x ? "" : stepText(line.x[index]));
    table.append(row("td", [name, line.textAt(index), step]));
    table.lastChild.classList.toggle("nearest", line === lines[point.data.meta]);
  }
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(table);
  tooltip.hidden = false;
  const place = (at, size, room) => `${Math.max(4, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  tooltip.style.left = place(event.clientX, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = place(event.clientY, tooltip.offsetHeight, innerHeight);
}

// The chosen steps and a point on either side, so that the y axis fits what is in view.
function inView(columns) {
  const [from, to] = chosenSteps();
  const start = Math.max(0, columns.x.findLastIndex((x) => x <= (from ?? -Infinity)));
  const end = columns.x.findIndex((x) => x >= (to ?? Infinity)) + 1 || undefined;
  return Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values.slice(start, end)]));
}

// A moving average in which each point counts by the steps that it stands for.
function smoothed(x, values) {
  const weight = byId("smooth").valueAsNumber;
  let sum = 0, total = 0;
  return values.map((value, i) => {
    if (!Number.isFinite(value)) return NaN;
    const gap = i ? x[i] - x[i - 1] : x[1] - x[0];
    const past = weight ** ((gap || report.smoothing_steps) / report.smoothing_steps);
    sum = sum * past + value * (1 - past);
    total = total * past + 1 - past;
    return sum / total;
  });
}

function lineTrace(x, y, color, { width = 1.6, dash = "solid", ...more } = {}) {
  const sizes = y.map((_, i) => (Number.isFinite(y[i - 1]) || Number.isFinite(y[i + 1]) ? 0 : 6));
  const hasLonePoints = sizes.some((size, i) => size && Number.isFinite(y[i]));
  const marker = { color, size: sizes, line: { width: 0 } };
  const look = hasLonePoints ? { mode: "lines+markers", marker } : { mode: "lines" };
  return { x, y, line: { color, width, dash }, hoverinfo: "meta" in more ? "none" : "skip", ...look, ...more };
}

function bandTrace(x, lows, highs, color) {
  // A band may reach below zero, where a log axis has no place. It then ends at the lowest point there is.
  const positive = byId("log").checked ? [...lows, ...highs].filter((y) => y > 0) : [];
  const floor = positive.length ? Math.min(...positive) : -Infinity;
  const forth = [...x.keys()].filter((i) => Number.isFinite(lows[i] + highs[i]));
  const back = [...forth].reverse();
  const y = [...forth.map((i) => highs[i]), ...back.map((i) => lows[i])].map((value) => Math.max(value, floor));
  const look = { mode: "none", fill: "toself", fillcolor: color, opacity: 0.16, hoverinfo: "skip" };
  return { x: [...forth, ...back].map((i) => x[i]), y, ...look };
}

// Each mark stands on the line's last finite point up to its step, or else on its first.
function markTrace(steps, line, symbol, heights) {
  const x = steps.filter((step) => line.x[0] <= step && step <= line.x.at(-1));
  const before = (step) => line.y.findLast((y, i) => line.x[i] <= step && Number.isFinite(y));
  const [low, high] = heights ?? [-Infinity, Infinity];
  const y = x.map((step) => Math.min(Math.max(before(step) ?? line.y.find(Number.isFinite) ?? 0, low), high));
  const marker = { symbol, size: 10, color: line.series.color, line: { width: 1, color: themeColor("card") } };
  return x.length ? [{ x, y, mode: "markers", marker, hoverinfo: "skip", cliponaxis: false }] : [];
}

function lineOf({ series: number, arrays, nans }) {
  const series = report.series[number];
  const all = Object.fromEntries(Object.entries(arrays).map(([name, packed]) => [name, unpack(packed)]));
  all.raw = all.y;
  if (byId("smooth").valueAsNumber) {
    all.y = smoothed(all.x, all.mean ?? all.y);
    if (all.std) all.std = smoothed(all.x, all.std);
  }
  const line = { series, nans, ...inView(all) };
  const deviation = (i) => (line.count[i] > 1 ? ` ± ${Number(line.std[i].toPrecision(2))}` : "");
  const fewer = (i) => (line.count[i] < series.runs.length ? ` (n=${line.count[i]})` : "");
  line.textAt = (i) => numberText(line.y[i]) + (line.count ? deviation(i) + fewer(i) : "");
  return line;
}

function tracesOf(line, number, lines) {
  const { x, y, std, count, series: { color, runs } } = line;
  if (!count) {
    const hasFaint = byId("smooth").valueAsNumber && lines.length <= MOST_FAINT_LINES;
    const faint = hasFaint ? [lineTrace(x, line.raw, color, { width: 1, opacity: 0.18 })] : [];
    const isCrowded = lines.length > 1 && x.length * lines.length > 3000;
    return [...faint, lineTrace(x, y, color, { meta: number, ...(isCrowded && { width: 1.1, opacity: 0.8 }) })];
  }
  if (x.length === 1) return [lineTrace(x, y, color, { meta: number, error_y: { array: std, color, thickness: 1 } })];
  const only = (isKept) => y.map((value, i) => (isKept(i) ? value : NaN));
  const hasFewer = (i) => count[i] < runs.length;
  return [
    bandTrace(x, y.map((mean, i) => mean - std[i]), y.map((mean, i) => mean + std[i]), color),
    lineTrace(x, only((i) => !hasFewer(i)), color, { meta: number }),
    lineTrace(x, only((i) => [i - 1, i, i + 1].some(hasFewer)), color, { meta: number, dash: "dot", width: 1.2 }),
  ];
}

// A curve that blows up on its way to NaN leaves the chart, as it would flatten all the others.
function soundHeights(lines) {
  if (!lines.some((line) => line.nans.length)) return null;
  const ends = (some) => some.flatMap((line) => line.y).filter(Number.isFinite)
    .reduce(([low, high], y) => [Math.min(low, y), Math.max(high, y)], [Infinity, -Infinity]);
  const [low, high] = ends(lines.filter((line) => !line.nans.length));
  const [lowest, highest] = ends(lines);
  const span = high - low;
  return span > 0 && MOST_FLATTENING * span < highest - lowest ? [low - span / 20, high + span / 20] : null;
}

// The series that is pointed at is drawn last, over the others, which fade. `tracesOf` is called as by `map`.
function stacked(lines, tracesOf) {
  const all = lines.map(tracesOf);
  const front = all.filter((_, i) => lines[i].series === pointedAt).flat();
  const back = all.filter((_, i) => lines[i].series !== pointedAt).flat();
  const faded = (trace) => ({ ...trace, opacity: (trace.opacity ?? 1) * FADED });
  return front.length ? [...back.map(faded), ...front] : back;
}

function curveCard(metric, card) {
  const chart = card.appendChild(element("div", { className: "chart" }));
  return () => {
    const lines = metric.items.filter((item) => !hidden.has(report.series[item.series])).map(lineOf);
    const heights = byId("log").checked ? null : soundHeights(lines);
    const restarts = lines.flatMap((line) => markTrace(line.series.restarts, line, "diamond", heights));
    const nans = lines.flatMap((line) => markTrace(line.nans, line, "x", heights));
    plotOverSteps(chart, [...stacked(lines, tracesOf), ...restarts, ...nans], lines, heights);
  };
}

// Images, text and histograms. Each run has some frames, which are pairs of a step and what was logged then.

function sliderCard(metric, card, show) {
  const steps = [...new Set(metric.items.flatMap((item) => item.frames.map(([step]) => step)))].sort((a, b) => a - b);
  const last = steps.length - 1;
  const slider = element("input", { type: "range", max: last, value: last, hidden: !last, ariaLabel: "Step" });
  const label = element("output", {});
  const isThinned = metric.items.some((item) => item.frames.length < item.count);
  const note = element("small", {}, isThinned ? "Not every logged step is in this report." : "");
  const frames = element("div", { className: "frames" });
  card.append(element("label", {}, slider, label, note), frames);
  slider.oninput = () => {
    const step = steps[slider.value];
    label.value = stepText(step);
    const all = metric.items.map((item) => ({ ...item, ...report.runs[item.run] }));
    const items = all.filter(({ series }) => !hidden.has(series));
    show(frames, items.map((item) => ({ ...item, frame: item.frames.findLast(([at]) => at <= step) })), step);
  };
  return slider.oninput;
}

const sideBySide = (make) => (metric, card) => sliderCard(metric, card, (frames, items, step) => {
  frames.replaceChildren(...items.map(({ series, name, frame }) => {
    const when = frame ? (frame[0] === step ? "" : `, ${stepText(frame[0])}`) : ": nothing yet";
    const caption = element("figcaption", {}, dot(series), name, when);
    return element("figure", {}, frame ? make(frame[1]) : "", caption);
  }));
});

function picture([src, width, height]) {
  const style = `width: ${Math.max(width, 256)}px; image-rendering: ${width < 256 ? "pixelated" : "auto"}`;
  const onclick = (event) => event.target.parentNode.classList.toggle("large");
  return element("img", { src, style: `${style}; aspect-ratio: ${width} / ${height}`, alt: "", onclick });
}

function histogramCard(metric, card) {
  const charts = [0, 1].map(() => element("div", { className: "chart" }));
  const figures = [
    "Over the steps: the median, the middle half, and dotted 5% and 95%",
    "At the slider's step: the density",
  ].map((caption, i) => element("figure", {}, element("figcaption", {}, caption), charts[i]));
  return sliderCard(metric, card, (frames, items) => {
    if (!frames.firstChild) frames.append(...figures);
    const lines = items.map(({ series, name, frames }) => {
      const columns = { x: frames.map(([step]) => step), all: frames.map(([, { quantiles }]) => quantiles) };
      const { x, all } = inView(columns);
      const textAt = (i) => `${numberText(all[i][2])} (${numberText(all[i][0])} to ${numberText(all[i][4])})`;
      return { series, label: name, x, all, y: all.map((each) => each[2]), textAt };
    });
    const traces = stacked(lines, ({ x, y, all, series: { color } }, meta) => {
      const quantile = (number) => all.map((each) => each[number]);
      const outer = [0, 4].map((number) => lineTrace(x, quantile(number), color, { width: 1, dash: "dot" }));
      return [bandTrace(x, quantile(1), quantile(3), color), ...outer, lineTrace(x, y, color, { meta })];
    });
    plotOverSteps(charts[0], traces, lines, null);
    const shapes = stacked(items.filter(({ frame }) => frame), ({ series, frame: [, { edges, density }] }) => {
      const line = { color: series.color, width: 1.4, shape: "hv" };
      const x = unpack(edges);
      return [{ x: [x[0], ...x], y: [0, ...unpack(density), 0], mode: "lines", line, hoverinfo: "skip" }];
    });
    plot(charts[1], shapes, {}, { type: byId("log").checked ? "log" : "linear" });
  });
}

// Cards are drawn as they come into view, one at a time, so that the page stays quick with hundreds of them.

const CARDS = {
  curve: curveCard,
  histogram: histogramCard,
  image: sideBySide(picture),
  text: sideBySide((text) => element("pre", {}, text)),
};
const cards = [];
let timer;

function drawNext(delay = 0) {
  clearTimeout(timer);
  timer = setTimeout(() => {
    const card = cards.find((each) => each.isInView && each.ariaBusy === "true");
    if (!card) return;
    card.ariaBusy = "false";
    drawNext();
    card.draw ??= CARDS[card.metric.kind](card.metric, card);
    card.draw();
  }, delay);
}

function redraw() {
  byId("weight").value = byId("smooth").valueAsNumber.toFixed(2);
  byId("tooltip").hidden = true;
  for (const card of cards) card.ariaBusy = "true";
  drawNext();
}

function drawSections() {
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) target.isInView = isIntersecting;
    drawNext();
  }, { rootMargin: "100px" });
  const resizer = new ResizeObserver((entries) => {
    for (const { target, contentRect: { width } } of entries) {
      if (width && target.width && width !== target.width) target.ariaBusy = "true";
      target.width = width || target.width;
    }
    drawNext();
  });
  const grids = new Map();
  for (const metric of report.metrics) {
    if (!grids.has(metric.section)) {
      const title = element("summary", {}, metric.section || (grids.size ? "Other metrics" : "Metrics"));
      grids.set(metric.section, element("div", { className: "grid" }));
      const details = element("details", { open: true }, title, grids.get(metric.section));
      byId("sections").append(element("section", {}, details));
    }
    const card = element("article", { className: `card ${metric.kind}`, metric }, element("h3", {}, metric.name));
    cards.push(grids.get(metric.section).appendChild(card));
    watcher.observe(card);
    resizer.observe(card);
  }
}

function search() {
  for (const card of cards) card.hidden = !isSought(card.metric.name);
  for (const section of byId("sections").children) {
    const count = section.querySelectorAll("article:not([hidden])").length;
    section.hidden = !count;
    section.style.setProperty("--cards", count);
  }
  byId("nothing").hidden = cards.some((card) => !card.hidden);
  byId("nothing").textContent = cards.length ? "No metric matches the search." : "There are no metrics to show.";
  drawTable();
}

// Each run's record

function runDetails(run) {
  const details = element("details", {}, element("summary", {}, dot(run.series), run.name, statusWord(run.status)));
  const part = (title, content, className = "") => element("div", { className }, element("h3", {}, title), content);
  const pair = ([name, value]) => element("tr", {}, element("th", {}, name), element("td", {}, value));
  const pairs = (list) => element("table", {}, ...list.map(pair));
  const titles = row("th", ["attempt", "status", "started", "ended", "code"]);
  details.addEventListener("toggle", () => {
    const attempts = run.attempts.map(([number, status, ...rest]) => row("td", [number, statusWord(status), ...rest]));
    details.append(element("div", { className: "grid" },
      part("Record", pairs(run.facts)),
      part("Config", run.config.length ? pairs(run.config) : "None was saved."),
      part("Attempts", element("table", {}, titles, ...attempts), "whole"),
      ...run.failures.map(([title, text]) => part(title, element("pre", {}, text), "whole")),
    ));
  }, { once: true });
  return details;
}

drawLegend();
drawSections();
search();
redraw();
byId("runs").append(...report.runs.map(runDetails));
byId("search").oninput = search;
document.onpointerover = followMouse;
byId("reset").onclick = resetZoom;
for (const id of ["smooth", "log", "from", "to"]) byId(id).oninput = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
