// A unified diff as a table for each file.

import { h } from "./dom.js";

const OPEN_LINES = 600;

export function diffView(diff) {
  let room = OPEN_LINES;
  return filesOf(diff).map(({ name, rows }) => {
    const number = (kind) => rows.filter((row) => row.kind === kind).length;
    const sizes = [h("span.added", `+${number("added")}`), h("span.gone", `−${number("gone")}`)];
    const box = h("details.file", h("summary", h("code", name), sizes));
    const fill = () => box.children.length === 1 && box.append(h("table.diff", rows.map(line)));
    box.addEventListener("toggle", fill);
    if ((room -= rows.length) >= 0) (fill(), (box.open = true));
    return box;
  });
}

function line({ kind, before, after, text }) {
  const numbers = [before, after].map((number) => h("th", number ? String(number) : ""));
  return h(`tr.${kind}`, numbers, h("td", text));
}

/** Hunks are counted out, because a removed line can look just like a header. */
function filesOf(diff) {
  const files = [];
  let before,
    after,
    left = 0,
    isAnnounced = false;
  const add = (row) => files.at(-1).rows.push(row);
  for (const text of diff.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (text.startsWith("\\")) {
      add({ kind: "hunk", text });
    } else if (left > 0) {
      const kind = { "+": "added", "-": "gone" }[text[0]] ?? "";
      add({ kind, before: kind !== "added" && before++, after: kind !== "gone" && after++, text });
      left -= kind ? 1 : 2;
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      left = Number(hunk[2] ?? 1) + Number(hunk[4] ?? 1);
      isAnnounced = false;
      add({ kind: "hunk", text });
    } else if (text.startsWith("diff --git ")) {
      files.push({ name: nameIn(text.slice(text.search(/ "?b\//) + 1)), rows: [] });
      isAnnounced = true;
    } else if (/^(---|\+\+\+) /.test(text)) {
      if (text[0] === "-" && !isAnnounced) files.push({ rows: [] });
      if (text.slice(4) !== "/dev/null") files.at(-1).name = nameIn(text.slice(4));
    } else {
      add({ kind: "hunk", text });
    }
  }
  return files;
}

/** Git quotes an unusual name, and escapes its bytes as C does. */
function nameIn(header) {
  const quoted = /^"(.*)"\t?$/.exec(header)?.[1];
  if (!quoted) return header.replace(/\t$/, "").slice(2);
  const decode = (octal) => {
    const bytes = octal
      .split("\\")
      .slice(1)
      .map((digits) => parseInt(digits, 8));
    return new TextDecoder().decode(new Uint8Array(bytes));
  };
  return quoted.slice(2).replace(/\\(["\\])|(?:\\[0-7]{3})+/g, (all, one) => one ?? decode(all));
}
