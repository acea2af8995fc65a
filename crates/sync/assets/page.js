// @ts-check
// Live refresh and filtering as you type. The server renders everything; the page works without this.

const live = /** @type {HTMLInputElement} */ (document.querySelector("#live"));
const filter = /** @type {HTMLInputElement | null} */ (document.querySelector("#filter"));
let latest = 0;

/**
 * Replaces a region, and leaves the keyboard's focus on the same link or button.
 * @param {Element} region
 * @param {Element} fresh
 * @returns {void}
 */
function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  /** @type {(element: Element) => string} */
  const key = (element) => element.getAttribute("href") ?? element.tagName;
  region.replaceChildren(...fresh.childNodes);
  const same = [...region.querySelectorAll("a, button")].find((it) => focused && key(it) === key(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/** @returns {Promise<void>} */
async function refresh() {
  const request = ++latest;
  const text = await fetch(location.href, { signal: AbortSignal.timeout(10000) })
    .then((reply) => (reply.ok ? reply.text() : null))
    .catch(() => null);
  if (request !== latest) return;
  document.querySelector("#offline")?.toggleAttribute("hidden", text !== null);
  if (text === null) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  document.title = page.title;
  const selection = getSelection();
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    const beingCopied = selection?.isCollapsed === false && selection.containsNode(region, true);
    if (fresh && !beingCopied && fresh.innerHTML !== region.innerHTML) replace(region, fresh);
  }
}

/** @returns {Promise<void>} */
async function keepFresh() {
  if (live.checked && !document.hidden) await refresh();
  setTimeout(keepFresh, 2000);
}

filter?.addEventListener("input", () => {
  const url = new URL(location.href);
  url.searchParams.set("q", filter.value);
  url.searchParams.delete("page");
  history.replaceState(null, "", url);
  refresh();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && filter && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});

document.querySelector("#live-switch")?.removeAttribute("hidden");
setTimeout(keepFresh, 1000);
