// Builds elements. Strings only ever become text nodes, so nothing from a run can become markup.

const SVG = new Set(["svg", "g", "path", "rect", "circle", "text", "title"]);

/** `name` is a tag with its classes, such as "p.muted". */
export function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const item of content.flat(Infinity).filter(Boolean)) {
    if (typeof item === "string" || item instanceof Node) node.append(item);
    else for (const [key, value] of Object.entries(item)) set(node, key, value);
  }
  return node;
}

function set(node, key, value) {
  if (typeof value === "function") node.addEventListener(key, value);
  else if (value || value === 0) node.setAttribute(key, value === true ? "" : value);
}

/** Redraws `node` only if `data` has changed. What was typed stays in the field of that name. */
export function redraw(node, data, draw) {
  const key = JSON.stringify(data);
  if (node.drawn === key) return;
  node.drawn = key;
  const fields = () => node.querySelectorAll("input, textarea");
  node.typed ??= {};
  for (const { name, type, value, defaultValue, checked } of fields()) {
    node.typed[name] = type === "checkbox" ? { checked } : value !== defaultValue && { value };
  }
  node.replaceChildren(...[draw()].flat(Infinity).filter(Boolean));
  for (const field of fields()) Object.assign(field, node.typed[field.name]);
}

export function complain(message) {
  const box = document.getElementById("complaint");
  box.textContent = message;
  box.hidden = !message;
  box.onclick = () => complain("");
}

/** Runs `work` with `control` disabled, and shows its failure. */
async function attempt(control, work) {
  control.disabled = true;
  complain("");
  try {
    await work();
  } catch (error) {
    complain(error.message);
  }
  control.disabled = false;
}

export function button(label, work, kind = "") {
  const node = h(`button.${kind}`, { type: "button", click: () => attempt(node, work) }, label);
  return node;
}

/** `work` gets the form's values, among them the name and value of the button that sent it. */
export function form(name, work, ...content) {
  function submit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(node, event.submitter));
    attempt(event.submitter, () => work(values, node));
  }
  const node = h(`form.${name}`, { submit }, content);
  return node;
}

export const field = (label, control) => h("label", h("span", label), control);
export const tag = (word) => word && h(`span.tag.${word}`, word);
export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const section = (heading, ...content) => h("section", h("h2", heading), content);

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString([], { ...day, hour: "numeric", minute: "2-digit" });
}

/** One word for how a run stands. */
export function stateOf(run) {
  if (run.questions.length) return "asking";
  return run.applied ? "applied" : run.rejected ? "rejected" : run.status;
}
