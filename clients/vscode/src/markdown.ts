/** Renders an answer. The model can make no HTML, link or image: only the server's places link. */

import MarkdownIt from "markdown-it";

import type { Place } from "./protocol";

const markdown = new MarkdownIt({ html: false }).disable([
  "link",
  "image",
  "autolink",
  "reference",
]);
export const escape = markdown.utils.escapeHtml;

// In talk about code, `__init__` is a name and not emphasis.
markdown.inline.ruler.before("emphasis", "underscore", (state, silent) => {
  if (state.src[state.pos] !== "_") return false;
  if (!silent) state.pending += "_";
  state.pos += 1;
  return true;
});
markdown.renderer.rules.text = (tokens, at, _, places) => linked(tokens[at]!.content, places.links);
markdown.renderer.rules.code_inline = (tokens, at, _, places) =>
  `<code>${linked(tokens[at]!.content, places.links)}</code>`;

export function render(answer: string, links: Place[]): string {
  return markdown.render(answer, { links });
}

export function anchor({ text, uri, line }: Place): string {
  return `<a href="#" data-uri="${escape(uri)}" data-line="${Number(line)}">${escape(text)}</a>`;
}

function linked(text: string, links: Place[]): string {
  const byText = new Map(links.map((place) => [place.text, place]));
  if (!byText.size) return escape(text);
  // The longest first, so that `a.py:12` is not taken for `a.py`.
  const names = [...byText.keys()]
    .sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[^\w]/g, "\\$&"));
  return text
    .split(new RegExp(`(?<![\\w/])(${names.join("|")})(?!\\w)`))
    .map((part, index) => (index % 2 ? anchor(byText.get(part)!) : escape(part)))
    .join("");
}
