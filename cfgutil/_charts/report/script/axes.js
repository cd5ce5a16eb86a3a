// A chart's axes, zoom and tooltip.

const MOST_TOOLTIP_ROWS = 10;
const MOST_TICKS = 7;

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
