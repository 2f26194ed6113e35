const filter = document.getElementById("filter");
const troubled = document.getElementById("troubled");
const targets = [...document.querySelectorAll("tbody")].map((row) => ({ row, text: row.textContent.toLowerCase() }));

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { row, text } of targets) {
    row.hidden = (troubled.checked && row.dataset.status === "pass") || !words.every((word) => text.includes(word));
    if (!row.hidden) shown++;
  }
  document.getElementById("count").textContent = `${shown} of ${targets.length} shown`;
  // The address holds the filter, so that it outlives a refresh and can be shared.
  const kept = new URLSearchParams({ filter: filter.value, troubled: troubled.checked });
  history.replaceState(null, "", `#${kept}`);
}

const given = new URLSearchParams(location.hash.slice(1));
filter.value = given.get("filter") ?? "";
troubled.checked = given.get("troubled") === "true";
filter.addEventListener("input", applyFilter);
troubled.addEventListener("change", applyFilter);
applyFilter();

// A refresh waits for half a minute after a click or a key, so that it does not cut into reading.
let touched = -Infinity;
for (const event of ["click", "keydown"]) addEventListener(event, () => (touched = performance.now()));
const seconds = Number(document.body.dataset.refresh);
if (seconds > 0) setInterval(() => performance.now() - touched > 30_000 && location.reload(), seconds * 1000);
