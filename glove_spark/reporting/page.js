"use strict";
// Words and names reach the page only through textContent, or through `plain` on the way to Plotly.

const { model, scores, words, points, neighbors } = JSON.parse(document.getElementById("data").textContent);
const counts = model.counts ?? {};
const [BLUE, ORANGE] = ["#1d5fa8", "#d9730d"];
const MOST_LABELS = 110;

const byId = (id) => document.getElementById(id);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const percent = (share) => (share === null ? "n/a" : `${(100 * share).toFixed(1)}%`);
const brief = (value) =>
  typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: Number.isInteger(value) ? 21 : 4 }) : String(value);

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function addRow(table, cells, tag = "td") {
  const row = add(table, "tr");
  return cells.map((cell) => add(row, tag, cell));
}

function plot(element, traces, layout, config = {}) {
  const base = { height: 240, margin: { l: 55, r: 10, t: 10, b: 40 }, font: { family: "system-ui, sans-serif" } };
  return Plotly.newPlot(element, traces, { ...base, ...layout }, { responsive: true, displayModeBar: false, ...config });
}

function showFacts(table, facts) {
  for (const [name, value] of Object.entries(facts)) {
    if (value !== null && value !== undefined) addRow(table, [name.replaceAll("_", " "), brief(value)]);
  }
}

function showTraining() {
  const values = model.costs ?? model.svd?.singular_values;
  if (model.svd) byId("cost-title").textContent = "Singular values";
  if (values) {
    const trace = { x: values.map((_, n) => n + 1), y: values, mode: "lines+markers", line: { color: BLUE } };
    plot("cost", [trace], { xaxis: { title: { text: model.svd ? "dimension" : "epoch" } } });
  } else add(byId("cost"), "p", "These vectors were trained elsewhere.");

  const seconds = { ...counts.seconds, ...model.seconds };
  if (Object.keys(seconds).length) {
    const bars = { type: "bar", orientation: "h", x: Object.values(seconds), y: Object.keys(seconds).map(plain), marker: { color: BLUE } };
    plot("time", [bars], { yaxis: { autorange: "reversed", automargin: true, ticksuffix: " " } });
  } else add(byId("time"), "p", "No times were recorded.");
}

function showScores() {
  const parent = byId("scores");
  if (!scores.analogies.length && !scores.similarity.length) add(parent, "p", "Give --analogies or --similarity to score the vectors.");
  for (const { file, total, cosmul, coverage, sections } of scores.analogies) {
    add(parent, "p", `${file}: ${percent(total)} by 3CosAdd, ${percent(cosmul.total)} by 3CosMul, coverage ${percent(coverage)}`);
    const bars = (name, key, color) => ({
      name, type: "bar", marker: { color },
      x: sections.map((section) => plain(section.name)),
      y: sections.map((section) => section[key]),
      hovertext: sections.map((section) => `${section.answered} of ${section.questions} answered`),
    });
    const layout = { height: 300, xaxis: { type: "category", automargin: true }, yaxis: { tickformat: ".0%", rangemode: "nonnegative" } };
    plot(add(parent, "div"), [bars("3CosAdd", "cosadd", BLUE), bars("3CosMul", "cosmul", ORANGE)], layout);
  }
  if (scores.similarity.length) {
    const table = add(parent, "table");
    addRow(table, ["Similarity", "Spearman", "Coverage"], "th");
    for (const { file, spearman, coverage } of scores.similarity) addRow(table, [file, spearman?.toFixed(3) ?? "n/a", percent(coverage)]);
  }
}

const map = byId("map");
const ids = new Map(words.map((word, id) => [word, id]).reverse());
let marked = [];

const layer = (chosen) => ({
  x: chosen.map((id) => points[id][0]),
  y: chosen.map((id) => points[id][1]),
  text: chosen.map((id) => plain(words[id])),
  customdata: chosen,
});

function redraw(trace, chosen) {
  return Plotly.restyle(map, Object.fromEntries(Object.entries(layer(chosen)).map(([key, value]) => [key, [value]])), trace);
}

// Name the most frequent words in view, as far as their labels do not overlap.
function relabel() {
  const [[left, right], [bottom, top]] = [map.layout.xaxis.range, map.layout.yaxis.range];
  const box = (id) => [((points[id][0] - left) / (right - left)) * map.clientWidth, ((points[id][1] - bottom) / (top - bottom)) * map.clientHeight, 3.5 * words[id].length + 3];
  const taken = marked.map(box);
  const named = [];
  for (let id = 0; id < points.length && named.length < MOST_LABELS; id++) {
    const [x, y, reach] = box(id);
    const inView = x > 0 && x < map.clientWidth && y > 0 && y < map.clientHeight;
    if (inView && taken.every((other) => Math.abs(x - other[0]) > reach + other[2] || Math.abs(y - other[1]) > 14)) {
      taken.push([x, y, reach]);
      named.push(id);
    }
  }
  redraw(1, named);
}

function choose(word) {
  byId("search").value = word;
  search();
}

function search() {
  const typed = byId("search").value.trim();
  // The rule of every query: as typed, or else in lower case, or else in any case.
  const fold = (word) => word.toLowerCase().normalize("NFC");
  const folded = fold(typed);
  const id = ids.get(byId("search").value) ?? ids.get(typed) ?? ids.get(folded) ?? ids.get(words.find((word) => fold(word) === folded));
  const table = byId("neighbors");
  table.replaceChildren();
  const among = `the ${brief(words.length)} most frequent words`;
  byId("status").textContent = !typed ? "" : id === undefined ? `Not among ${among}.` : `Nearest among ${among}:`;
  const found = neighbors[id] ?? [];
  const others = found.filter((_, n) => n % 2 === 0);
  others.forEach((other, n) => {
    const [cell] = addRow(table, ["", (found[2 * n + 1] / 100).toFixed(2)]);
    add(cell, "button", words[other]).onclick = () => choose(words[other]);
  });
  marked = [id, ...others].filter((one) => one < points.length);
  redraw(2, marked);
  if (!typed) Plotly.relayout(map, { "xaxis.autorange": true, "yaxis.autorange": true });
  if (marked.length) {
    const span = (axis) => {
      const all = points.map((point) => point[axis]);
      const reach = (Math.max(...all) - Math.min(...all)) / 8 || 1;
      return [points[marked[0]][axis] - reach, points[marked[0]][axis] + reach];
    };
    Plotly.relayout(map, { "xaxis.range": span(0), "yaxis.range": span(1) });
  }
}

async function showMap() {
  const common = { hoverinfo: "text", textposition: "top center" };
  const traces = [
    { ...layer(points.map((_, id) => id)), ...common, mode: "markers", marker: { size: 4, color: BLUE, opacity: 0.45 } },
    { ...layer([]), ...common, mode: "text", textfont: { size: 11 } },
    { ...layer([]), ...common, mode: "markers+text", marker: { size: 8, color: ORANGE }, textfont: { size: 12, color: "#8a4100" } },
  ];
  const layout = { height: undefined, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, dragmode: "pan", xaxis: { visible: false }, yaxis: { visible: false } };
  await plot(map, traces, layout, { scrollZoom: true });
  map.on("plotly_relayout", relabel);
  map.on("plotly_click", (event) => choose(words[event.points[0].customdata]));
  byId("search").addEventListener("input", search);
  relabel();
}

const { corpus_files: files, documents, tokens, tokens_in_vocabulary, pairs, skipped, drift } = counts;
const chosen = Object.entries(model.chosen ?? {}).filter(([name]) => name in model.settings);
byId("headline").textContent = `${brief(model.words)} words in ${model.dim} dimensions` + (tokens ? `, from ${brief(tokens)} tokens` : "");
showFacts(byId("corpus"), { files, documents, tokens, tokens_in_vocabulary, words: model.words, pairs, skipped, drift, ...counts.settings });
showFacts(byId("settings"), { ...model.settings, ...Object.fromEntries(chosen), ...model.imported });
showTraining();
showScores();
showMap();
