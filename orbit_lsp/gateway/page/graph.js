// A plan's tasks as a graph in SVG: each task stands below those that it waits for.

import { h } from "./dom.js";

const HEIGHT = 66,
  GAP = 16,
  DROP = 30,
  WIDEST = 270,
  LETTER = 6.7;

export function graphView(tasks, width, chosen, choose) {
  const layers = layersOf(tasks);
  const fit = Math.max(3, Math.floor(width / 170));
  const across = Math.min(fit, Math.max(...layers.map((layer) => layer.length)));
  const size = Math.min(WIDEST, width / across - GAP);
  const rows = [],
    places = new Map();
  for (const layer of layers) {
    const pull = (task) => mean(task.after.map((id) => places.get(id)?.x ?? 0));
    const sorted = layer.toSorted((a, b) => pull(a) - pull(b));
    while (sorted.length) {
      const row = sorted.splice(0, across);
      const xs = row.map((_, at) => width / 2 + (at - (row.length - 1) / 2) * (size + GAP));
      row.forEach((task, at) => places.set(task.id, { x: xs[at], row: rows.length }));
      rows.push(xs);
    }
  }
  const edges = tasks.flatMap((task) =>
    task.after
      .filter((id) => places.has(id))
      .map((id) => {
        const isLit = chosen === id || chosen === task.id;
        const d = edge(places.get(id), places.get(task.id), rows, size);
        return h(isLit ? "path.edge.lit" : "path.edge", { d });
      }),
  );
  const nodes = tasks.map((task) => node(task, places.get(task.id), size, chosen, choose));
  const height = top(rows.length) - DROP + 2;
  return h("svg.graph", { width, height, role: "group", "aria-label": "Plan" }, edges, nodes);
}

const top = (row) => 2 + row * (HEIGHT + DROP);
const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / (numbers.length || 1);
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function layersOf(tasks) {
  const layers = [];
  for (let left = tasks; left.length; left = left.filter((task) => !layers.at(-1).includes(task))) {
    const waiting = new Set(left.map((task) => task.id));
    const ready = left.filter((task) => !task.after.some((id) => waiting.has(id)));
    layers.push(ready.length ? ready : left);
  }
  return layers;
}

/** On its way down it passes through the gaps between other tasks, and ends in an arrowhead. */
function edge(from, to, rows, size) {
  let x = from.x,
    y = top(from.row) + HEIGHT,
    d = `M${x} ${y}`;
  function curveTo(nextX, nextY) {
    const middle = (y + nextY) / 2;
    d += `C${x} ${middle} ${nextX} ${middle} ${(x = nextX)} ${(y = nextY)}`;
  }
  for (let row = from.row + 1; row < to.row; row++) {
    const half = (size + GAP) / 2;
    const gaps = [rows[row][0] - half + 1, ...rows[row].map((centre) => centre + half - 1)];
    const nearest = gaps.toSorted((a, b) => Math.abs(a - x) - Math.abs(b - x))[0];
    curveTo(x < gaps[0] || x > gaps.at(-1) ? x : nearest, top(row));
    d += `V${(y += HEIGHT)}`;
  }
  curveTo(to.x, top(to.row) - 7);
  return `${d}v6m-4 -5l4 5l4 -5`;
}

function node(task, { x, row }, size, chosen, choose) {
  const letters = Math.floor((size - 16) / LETTER),
    pick = () => choose(task.id);
  const state = [task.state, letters > 16 && task.worker].filter(Boolean).join(" · ");
  return h(
    `g.node.${task.state}`,
    { transform: `translate(${x - size / 2} ${top(row)})`, role: "button", tabindex: 0 },
    { "aria-label": `${task.id}: ${task.state}`, "aria-pressed": String(task.id === chosen) },
    { click: pick, keydown: (event) => event.key === "Enter" && pick() },
    h("title", task.title),
    h("rect", { width: size, height: HEIGHT, rx: 9 }),
    h("text.name", { x: 10, y: 20 }, cut(task.id, letters)),
    h("text", { x: 10, y: 37 }, cut(task.title, letters)),
    h("circle", { cx: 14, cy: 51, r: 3.5 }),
    h("text.state", { x: 22, y: 55 }, cut(state, letters - 1)),
  );
}
