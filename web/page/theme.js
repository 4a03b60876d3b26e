// Light or dark. A classic script, so that the remembered choice applies before the first paint.

const THEME_KEY = "onnxfs-theme";
const { dataset } = document.documentElement;

document.addEventListener("click", ({ target }) => {
  if (target.id !== "theme") return;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme || preferred) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME_KEY, dataset.theme);
});

dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
