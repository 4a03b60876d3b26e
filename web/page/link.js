// The model's address in the page's own. It follows the #, which browsers do not send to a host.

export const linked = () => new URLSearchParams(location.hash.slice(1)).get("model") ?? undefined;

export function setLink(address, { replace = false } = {}) {
  if (address === linked()) return;
  const readable = (text) => encodeURIComponent(text).replace(/%2F|%3A|%40/g, decodeURIComponent);
  const url = address ? `#model=${readable(address)}` : location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", url);
}
