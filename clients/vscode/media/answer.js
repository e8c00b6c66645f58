// The page of the answer panel. It draws what src/answers.ts renders, and reports back.

const vscode = acquireVsCodeApi();
const main = document.querySelector("main");
const box = document.querySelector("textarea");
const button = document.querySelector("button");
let shown = { turns: [], busy: false };

window.addEventListener("message", ({ data }) => {
  if (data.conversation !== shown.conversation) {
    main.replaceChildren();
    shown.turns = [];
  }
  const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 40;
  const hasNewTurn = data.turns.length > shown.turns.length;
  // A turn that did not change is left alone, and so is a selection in it.
  data.turns.forEach((html, index) => {
    const turn = main.children[index] ?? main.appendChild(document.createElement("article"));
    if (html !== shown.turns[index]) turn.innerHTML = html;
  });
  if (data.busy && (isAtEnd || hasNewTurn)) main.scrollTop = main.scrollHeight;
  button.textContent = data.busy ? "Stop" : "Ask";
  shown = data;
});

function ask() {
  const text = box.value.trim();
  if (!text || shown.busy) return;
  vscode.postMessage({ type: "ask", text });
  box.value = "";
}

box.addEventListener("input", () => vscode.postMessage({ type: "typed" }));

box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  ask();
});

button.addEventListener("click", () => (shown.busy ? vscode.postMessage({ type: "stop" }) : ask()));

main.addEventListener("click", (event) => {
  const place = event.target.closest("a")?.dataset;
  if (!place) return;
  event.preventDefault();
  event.stopPropagation();
  vscode.postMessage({ type: "open", uri: place.uri, line: Number(place.line) });
});

vscode.postMessage({ type: "ready" });
