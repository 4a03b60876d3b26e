// The tabs, which the arrow keys also switch.

import { byId } from "./dom.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

export function showTab(name) {
  for (const tab of tabs) {
    const isShown = tab.id === `${name}-tab`;
    tab.ariaSelected = isShown;
    tab.tabIndex = isShown ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = !isShown;
  }
}

tabs.forEach((tab, index) => {
  tab.onclick = () => showTab(tab.getAttribute("aria-controls"));
  tab.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    next.click();
    next.focus();
  };
});
