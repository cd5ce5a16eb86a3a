// What all parts of the page share. They are joined into one script, with this one first and `page.js` last.
// Users' text is only ever put in text nodes. Plotly, which reads markup, gets numbers alone.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

const PALETTE = [
  "#3b7ddd", "#f08a24", "#2fa866", "#e0484d", "#9467d8", "#1cb0c4", "#e066b3", "#a9a720", "#a9714b", "#8490a3",
];
const ARRAYS = { u4: Uint32Array, f4: Float32Array, f8: Float64Array };

const hidden = new Set();
let pointedAt; // The series under the mouse, in the table or the legend.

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
