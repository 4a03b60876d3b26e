// A service worker that keeps the page, its scripts and Pyodide for when their hosts are down.
// It leaves the model and ONNX Runtime alone: onnxfs caches those, and checks their versions.

const isKept = ({ url }) => /\/pyodide\/|(\/|\.html|\.js|\.py|\.whl)$/.test(new URL(url).pathname);

async function fetchOrRecall(request) {
  const cache = await caches.open("search-page");
  try {
    const response = await fetch(request);
    if (response.ok) await cache.put(request, response.clone());
    return response;
  } catch {
    return (await cache.match(request, { ignoreVary: true })) ?? Response.error();
  }
}

self.onmessage = (event) => event.waitUntil(clients.claim());
self.onfetch = (event) => {
  if (isKept(event.request)) event.respondWith(fetchOrRecall(event.request));
};
