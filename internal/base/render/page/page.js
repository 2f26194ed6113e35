// The script of every page: filters, ages and copying. The page is readable without it.

const hostsShown = 12; // of a cause, until it is chosen
const main = one("main");
const form = /** @type {HTMLFormElement} */ (one("form"));
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

/** The filters. The address holds them too, so that a view can be shared. */
let chosen = new URLSearchParams(location.hash.slice(1));
/** How many milliseconds the watch's clock is ahead of this one. */
let clockOffset = 0;
let toastTimer = 0;

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement} */
function one(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** Leaves the same text alone, so that a selection in it stays. @param {Node} node @param {string} text */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** @param {HTMLElement} time @returns {number} */
function momentOf(time) {
  return Date.parse(time.getAttribute("datetime") ?? "");
}

function showAges() {
  const now = Date.now() + clockOffset;
  for (const time of all("time")) {
    const seconds = (momentOf(time) - now) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? ["second", 1];
    setText(time, relative.format(Math.trunc(seconds / length) || -0, unit));
  }
}

/** @param {string} filter @param {(string | undefined)[]} values @returns {boolean} */
function allows(filter, values) {
  const wanted = chosen.get(filter);
  return !wanted || values.includes(wanted);
}

function applyFilters() {
  const check = chosen.get("check");
  const cause = all(".cause").find((cause) => cause.dataset.key === check);
  const affected = new Set(cause ? all(".member", cause).map((member) => member.dataset.key) : []);
  const targets = all(".target");
  for (const target of targets) {
    const { key, state, tags = "" } = target.dataset;
    const fits = allows("verdict", [state]) && allows("tag", tags.split(" ")) && allows("target", [key]);
    target.hidden = !fits || (Boolean(check) && !affected.has(key));
  }
  const shown = new Set(targets.filter((target) => !target.hidden).map((target) => target.dataset.key));
  for (const cause of all(".cause")) filterCause(cause, shown);
  for (const section of all(".causes")) section.hidden = !section.querySelector(".cause:not([hidden])");
  setText(one("#shown"), `${shown.size} of ${targets.length} shown`);
  showChoices();
}

/**
 * A cause spells out its first target, or each one once it is chosen.
 * @param {HTMLElement} cause @param {Set<string | undefined>} shown
 */
function filterCause(cause, shown) {
  const isChosen = chosen.get("check") === cause.dataset.key;
  const members = all(".member", cause);
  const links = all(".hosts a", cause);
  let count = 0;
  for (const [i, member] of members.entries()) {
    const fits = shown.has(member.dataset.key);
    if (fits) count++;
    member.hidden = !fits || (!isChosen && count > 1);
    links[i].hidden = !fits || (!isChosen && count > hostsShown);
  }
  cause.hidden = count === 0 || !allows("check", [cause.dataset.key]);
  one(".each", cause).hidden = isChosen || count < 2;
  setText(one(".each", cause), count > hostsShown ? `Show all ${count}` : "Show each");
  const total = members.length === 1 ? "1 target" : `${members.length} targets`;
  setText(one(".count", cause), count < members.length ? `${count} of ${total}` : total);
}

function showChoices() {
  for (const radio of form.querySelectorAll("input")) radio.checked = radio.value === (chosen.get("verdict") ?? "");
  for (const select of form.querySelectorAll("select")) {
    const value = chosen.get(select.name) ?? "";
    // A choice outlives its last target, as when a check is mended.
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(`${value} (0)`, value));
    if (select.value !== value) select.value = value;
  }
  one("#clear").hidden = !["verdict", "check", "tag", "target"].some((filter) => chosen.get(filter));
}

/** @param {Record<string, string>} filters An empty value clears its filter. */
function choose(filters) {
  const merged = Object.entries({ ...Object.fromEntries(chosen), ...filters });
  chosen = new URLSearchParams(merged.filter(([, value]) => value));
  history.replaceState(null, "", `#${chosen}`);
  applyFilters();
}

/** @param {HTMLElement} code */
async function copy(code) {
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
  } catch {
    // Over plain HTTP, only a page on loopback has the clipboard.
    getSelection()?.selectAllChildren(code);
    outcome = "Selected: press Ctrl+C or ⌘C";
  }
  setText(one("#toast"), outcome);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(one("#toast"), ""), 3000);
}

/** @param {string} name */
function openTarget(name) {
  const target = one(`#target-${CSS.escape(name)}`);
  target.setAttribute("open", "");
  target.scrollIntoView();
  one("summary", target).focus();
}

main.addEventListener("click", (event) => {
  const clicked = /** @type {HTMLElement} */ (event.target);
  if (clicked.matches(".copy")) {
    copy(/** @type {HTMLElement} */ (clicked.previousElementSibling));
  } else if (clicked.matches(".hosts a")) {
    event.preventDefault();
    openTarget(clicked.dataset.key ?? "");
  } else if (clicked.matches(".each")) {
    choose({ check: clicked.closest("article")?.dataset.key ?? "" });
    one("[name=check]").focus();
  } else if (clicked.matches("#clear")) {
    choose({ verdict: "", check: "", tag: "", target: "" });
    one("[name=verdict]").focus();
  }
});
form.addEventListener("change", (event) => {
  const { name, value } = /** @type {HTMLInputElement} */ (event.target);
  choose({ [name]: value });
});
addEventListener("hashchange", () => {
  chosen = new URLSearchParams(location.hash.slice(1));
  applyFilters();
});
applyFilters();
showAges();
setInterval(showAges, 1000);
