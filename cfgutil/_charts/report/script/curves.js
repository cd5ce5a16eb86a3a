// A metric's curves, as plotly's traces.

const MOST_FAINT_LINES = 10;
const MOST_FLATTENING = 5;
const FADED = 0.12;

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
