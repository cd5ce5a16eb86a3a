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
