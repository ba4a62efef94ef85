import { drawParse, createElement } from "./tree.js";

const TOP_K = 3;
const MAX_EXAMPLES = 4;
const DEBOUNCE_MS = 250;

const page = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((node) => [node.id, node]),
);
let models = [];
let pendingRequest = new AbortController();
let debounceTimer;

async function fetchJson(path, options = {}) {
  const headers = page.token.value ? { Authorization: `Bearer ${page.token.value}` } : {};
  const response = await fetch(path, { ...options, headers });
  page.login.hidden = response.status !== 401;
  page.error.hidden = true;
  if (response.ok) return response.json();
  if (response.status === 401) throw new Error("Enter the server's token.");
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server answered ${response.status}. Try again.`);
}

function showError(error) {
  if (error.name === "AbortError") return;
  page.error.textContent = error.message;
  page.error.hidden = false;
  page.result.hidden = true;
}

function formatValue(value) {
  if (Array.isArray(value)) return `[${value.map(formatValue).join(", ")}]`;
  return value?.arguments ? formatCall(value) : JSON.stringify(value);
}

function formatCall(call) {
  const items = Object.entries(call.arguments).map(([key, value]) => `${key}=${formatValue(value)}`);
  return `${call.name}(${items.join(", ")})`;
}

function createCallItem(call) {
  const missing = call.missing.length ? `  missing: ${call.missing.join(", ")}` : "";
  return createElement("li", "", formatCall(call) + missing);
}

function showResult(result) {
  page.calls.replaceChildren(...result.calls.map(createCallItem));
  page.best.replaceChildren(drawParse(result.text, result));
  const alternatives = result.alternatives.map((parse) => drawParse(result.text, parse));
  page.alternativeParses.replaceChildren(...alternatives);
  page.alternatives.hidden = result.alternatives.length === 0;
  page.fallback.hidden = !(result.fallback && result.intent);
  page.json.textContent = JSON.stringify(result, null, 2);
  page.result.hidden = false;
}

function requestParse() {
  clearTimeout(debounceTimer);
  pendingRequest.abort();
  pendingRequest = new AbortController();
  if (!page.text.value) {
    page.result.hidden = true;
    return;
  }
  const model = page.model.value || null;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const body = JSON.stringify({ text: page.text.value, model, top_k: TOP_K, timezone });
  const { signal } = pendingRequest;
  fetchJson("parse", { method: "POST", body, signal }).then(showResult, showError);
}

function createExampleButton(text) {
  const button = createElement("button", "", text);
  button.onclick = () => {
    page.text.value = text;
    requestParse();
  };
  return button;
}

function selectModel() {
  const { examples } = models[page.model.selectedIndex];
  page.examples.replaceChildren(...examples.slice(0, MAX_EXAMPLES).map(createExampleButton));
  requestParse();
}

async function listModels() {
  models = await fetchJson("models");
  page.model.replaceChildren(...models.map(({ name }) => new Option(name, name)));
  page.model.hidden = models.length === 1;
  selectModel();
}

page.login.onsubmit = (event) => {
  event.preventDefault();
  listModels().catch(showError);
};
page.query.onsubmit = (event) => {
  event.preventDefault();
  requestParse();
};
page.text.oninput = () => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(requestParse, DEBOUNCE_MS);
};
page.model.onchange = selectModel;
listModels().catch(showError);
