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
