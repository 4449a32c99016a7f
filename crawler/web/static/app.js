// Comforts only: every page works without this file.

const root = document.documentElement;
const main = document.querySelector("main");
const offline = document.querySelector("#offline");

function remember(name, value) {
  document.cookie = `shardcrawl_${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}

document.querySelector("#theme").hidden = false;
document.querySelector("#theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  remember("theme", root.dataset.theme);
});

// "/" goes to the search box; "j" and "k" step through the results.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const box = document.querySelector("#q");
  if (event.key === "/" && box) {
    event.preventDefault();
    box.focus();
    box.select();
  }
  const step = { j: 1, k: -1 }[event.key];
  if (step) {
    const titles = [...document.querySelectorAll(".results .title")];
    titles[titles.indexOf(document.activeElement) + step]?.focus();
  }
});

// Empty fields stay out of the address.
document.addEventListener("formdata", ({ formData, target }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

// After Back, a search form must show the filters of the results below it, not those last typed.
addEventListener("pageshow", (event) => {
  if (event.persisted) document.querySelectorAll("form[role=search]").forEach((form) => form.reset());
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of target.form.querySelectorAll(`[name=${target.dataset.all}]`)) box.checked = target.checked;
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) event.preventDefault();
  // The API page tries a route whose parameter is in the path.
  if (form.dataset.path) {
    event.preventDefault();
    const fill = (_, name) => encodeURIComponent(form.elements[name].value);
    location.href = form.dataset.path.replace(/\{(\w+)\}/g, fill);
  }
});

// The outcome of a change is shown once, and stays out of bookmarks.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// Changes only what differs, so that a selection, the focus, typed text and a click under way all survive.
function patch(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName || shown.id !== fresh.id) return shown.replaceWith(fresh);
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.nodeValue = fresh.nodeValue);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || shown.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  const wanted = [...fresh.childNodes];
  const wantedIds = new Set(wanted.map((child) => child.id));
  for (const child of [...shown.children]) if (child.id && !wantedIds.has(child.id)) child.remove();
  shown.normalize();
  wanted.forEach((child, index) => {
    const old = shown.childNodes[index];
    if (!old) shown.append(child);
    else if (old.id && old.id !== child.id) old.before(child);
    else patch(old, child);
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

// What lies under a pressed button must not move before the click is over.
let released = Promise.resolve();
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const name of ["pointerup", "pointercancel", "blur"]) {
      addEventListener(name, () => setTimeout(resolve, 50), { once: true });
    }
  });
});

async function refresh() {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(60000) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    await released;
    // Rows change places, and a tick must stay on the site that it was put on.
    if (document.querySelector("td :checked")) return;
    for (const part of ["main", "footer"]) patch(document.querySelector(part), page.querySelector(part));
    document.title = page.title;
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

// The server draws times in the zone of this cookie, so the very first page is drawn again.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
remember("zone", zone);
if (zone !== root.dataset.zone && !address.searchParams.has("timezone")) await refresh();

// A page whose <main> has data-refresh fetches itself again after that many seconds.
while (Number(main.dataset.refresh)) {
  await new Promise((resolve) => setTimeout(resolve, 1000 * Number(main.dataset.refresh)));
  if (!document.hidden) await refresh();
}
