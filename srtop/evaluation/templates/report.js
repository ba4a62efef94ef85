// Filters the error cases by search text and by model, and paginates them.
const PAGE_SIZE = 50;
const [search, model, counter, moreButton] = document.querySelectorAll(
  "#errors :is(input, select, output, button)",
);
const errorCases = [...document.querySelectorAll("#errors article")].map((card) => ({
  card,
  incorrectModels: card.dataset.incorrect.split(" "),
  text: [...card.querySelectorAll("h3, code")]
    .map((part) => part.textContent.toLowerCase())
    .join(" "),
}));
let limit;

function showErrorCases(count) {
  const words = search.value.toLowerCase().split(/\s+/);
  let matchCount = 0;
  limit = count;
  for (const { card, incorrectModels, text } of errorCases) {
    const matches =
      (!model.value || incorrectModels.includes(model.value)) && words.every((word) => text.includes(word));
    card.hidden = !matches || ++matchCount > limit;
  }
  counter.value = `${matchCount.toLocaleString("en")} of ${errorCases.length.toLocaleString("en")}`;
  moreButton.hidden = matchCount <= limit;
}

search.oninput = model.onchange = () => showErrorCases(PAGE_SIZE);
moreButton.onclick = () => showErrorCases(limit + PAGE_SIZE);
showErrorCases(PAGE_SIZE);
