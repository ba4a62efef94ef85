// Draws a parse as brackets over its words. Text enters the page only as text nodes.

export function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function drawParse(text, { intent, confidence }) {
  if (!intent) return createElement("div", "parse", "There are no words to parse.");
  const characters = [...text]; // Offsets count code points, and JavaScript's strings do not.
  const tree = createElement("div", "tree", drawNode(characters, intent, "intent"));
  tree.dir = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(text) ? "rtl" : "ltr";
  const percent = createElement("b", "", formatPercent(confidence));
  const score = createElement("p", "score", percent, " confidence");
  return createElement("div", "parse", score, tree);
}

function drawNode(characters, node, kind) {
  const children = kind === "intent" ? node.slots : [node.intent].filter(Boolean);
  const row = createElement("div", "row");
  let position = node.start;
  for (const child of children) {
    row.append(...drawWords(characters.slice(position, child.start)));
    row.append(drawNode(characters, child, kind === "intent" ? "slot" : "intent"));
    position = child.end;
  }
  row.append(...drawWords(characters.slice(position, node.end)));
  const percent = createElement("small", "", formatPercent(node.confidence));
  const label = createElement("span", "label", node.name, percent);
  return createElement("div", `node ${kind}`, label, row);
}

function drawWords(characters) {
  const words = characters.join("").match(/\S+/g) ?? [];
  return words.map((word) => createElement("span", "word", word));
}

function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}
