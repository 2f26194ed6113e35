// What the page of a watch adds to page.js: it fetches itself again, and changes only what differs.

const silenceAllowed = 5000; // milliseconds, beyond the time between two polls
const longestRequest = 30_000;
const mostOpenNamed = 100; // keeps the address within the server's limit
const notice = one("#lost");

let lastContact = Date.now();
let hasFailed = false;
/** Ends the wait for the next poll. */
let pollNow = () => {};

/** @param {Node} node @returns {string} */
function keyOf(node) {
  return `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
}

/** Makes a node like a fresh one. Whether it is open or hidden stays. @param {Node} node @param {Node} fresh */
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) return setText(node, fresh.textContent ?? "");
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "hidden" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node.localName !== "time") morphChildren(node, fresh);
}

/** @param {Element} parent @param {Element} fresh */
function morphChildren(parent, fresh) {
  const unused = Map.groupBy([...parent.childNodes].reverse(), keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.pop();
    if (kept) morph(kept, child);
    return kept ?? child;
  });
  for (const gone of [...unused.values()].flat()) gone.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Element} element @returns {boolean} */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** Makes a change, and keeps the focus and what the reader is looking at in place. @param {() => void} change */
function keepPlace(change) {
  const focused = all("main :focus");
  const others = scrollY > 0 ? all(".cause, .target") : [];
  const anchors = [...focused, ...all(".target[open]"), ...others].filter(isInView);
  const tops = anchors.map((anchor) => anchor.getBoundingClientRect().top);
  change();
  focused[0]?.focus({ preventScroll: true });
  const at = anchors.findIndex((anchor) => anchor.checkVisibility());
  const moved = at < 0 ? 0 : anchors[at].getBoundingClientRect().top - tops[at];
  if (moved !== 0) scrollBy(0, moved);
}

/** A watch that is suspended accepts a request and never answers, so silence counts as well as failure. */
function showContact() {
  const isLost = hasFailed || Date.now() - lastContact > Number(main.dataset.poll) + silenceAllowed;
  document.title = `${isLost ? "NO CONTACT" : one("h1").textContent} · spark-remote`;
  if (isLost === !notice.hidden) return;
  const toggle = () => {
    notice.hidden = !isLost;
    document.body.classList.toggle("lost", isLost);
  };
  // At the top, the notice pushes the headline down. It would cover it if the page kept its place.
  if (scrollY === 0) toggle();
  else keepPlace(toggle);
}

/** @returns {string} */
function pollAddress() {
  const open = all(".target[open]").map((target) => target.dataset.key);
  return open.length > mostOpenNamed ? "?" : `?${new URLSearchParams({ open: open.join() })}`;
}

async function update() {
  const address = pollAddress();
  const asked = Date.now();
  const reply = await fetch(address, { signal: AbortSignal.timeout(longestRequest) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const drawn = one("main[data-poll] #drawn time", fresh);
  if (!reply.ok || !drawn) throw new Error("the answer is not the watch's page");
  // Another release of the watch needs its own style and script.
  if (one("meta[http-equiv]", fresh).outerHTML !== one("meta[http-equiv]").outerHTML) return location.reload();
  // The answer lacks a target that was opened meanwhile, or this machine slept while it was on its way.
  if (address !== pollAddress() || Date.now() - asked > longestRequest) return update();

  clockOffset = momentOf(drawn) - asked;
  one("time", notice).setAttribute("datetime", drawn.getAttribute("datetime") ?? "");
  keepPlace(() => {
    morph(main, one("main", fresh));
    applyFilters();
    showAges();
  });
  lastContact = Date.now();
}

async function poll() {
  for (;;) {
    hasFailed = await update().then(() => false, () => true);
    showContact();
    await new Promise((resolve) => {
      pollNow = () => resolve(undefined);
      setTimeout(resolve, Number(main.dataset.poll));
    });
  }
}

main.addEventListener("toggle", () => pollNow(), { capture: true });
document.addEventListener("visibilitychange", () => pollNow());
setInterval(showContact, 1000);
poll();
