// Runs in each page before the page's own scripts. explorer.py calls the functions at its end.
(() => {
  const QUIET_MS = 50; // A page that has not changed for this long is drawn.
  const LONGEST_WAIT_MS = 1000;
  const LONGEST_PATIENT_WAIT_MS = 4000;
  const LONGEST_TIMER_MS = 3000;
  const MOST_CARDS = 2000;

  const later = window.setTimeout.bind(window);
  const sleep = (ms) => new Promise((resolve) => later(resolve, ms));
  const textOf = (element) => (element.value || element.textContent || "").toString().trim();

  // What the page is still going to do.

  let changedAt = 0;
  new MutationObserver(() => (changedAt = performance.now())).observe(document, {
    childList: true,
    characterData: true,
    subtree: true,
  });

  const timers = new Set();
  const cancel = window.clearTimeout.bind(window);
  let timerDepth = 0;
  window.setTimeout = (action, ms, ...values) => {
    // A timer that keeps setting itself again is a clock or a slide show, and is not waited for.
    const depth = timerDepth + 1;
    if (typeof action !== "function" || ms > LONGEST_TIMER_MS || depth > 3) return later(action, ms, ...values);
    const id = later(() => {
      timers.delete(id);
      timerDepth = depth;
      try {
        action.apply(window, values);
      } finally {
        timerDepth = 0;
      }
    }, ms);
    timers.add(id);
    return id;
  };
  window.clearTimeout = (id) => {
    timers.delete(id);
    cancel(id);
  };

  async function quiet(patient) {
    const until = performance.now() + (patient ? LONGEST_PATIENT_WAIT_MS : LONGEST_WAIT_MS);
    const quietMs = patient ? 4 * QUIET_MS : QUIET_MS;
    const isBusy = () =>
      document.readyState !== "complete" ||
      performance.now() - changedAt < quietMs ||
      (patient && (timers.size > 0 || !document.body?.innerText.trim()));
    do await sleep(quietMs);
    while (isBusy() && performance.now() < until);
  }

  // What it shows.

  const shadowRoots = [];
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    shadowRoots.push(attachShadow.call(this, options));
    return shadowRoots.at(-1);
  };
  const select = (query) => [document, ...shadowRoots].flatMap((root) => [...root.querySelectorAll(query)]);

  function leadsAway(element) {
    const href = element.closest("a[href]")?.getAttribute("href").trim();
    return Boolean(href) && !/^javascript:|^#(?![!/].|[a-z]+\/.)/i.test(href);
  }

  function snapshot(mostChars) {
    // Docsify spells the place of a heading as `?id=` after the route.
    for (const link of window.$docsify ? document.querySelectorAll('a[href*="?id="]') : []) {
      const page = link.getAttribute("href").split("?id=")[0];
      link.setAttribute("href", link.matches(".anchor") ? "#" : page);
    }
    rememberCards();
    const links = select("a[href]").filter(leadsAway).map((link) => String(link.href));
    let html = document.documentElement.outerHTML;
    if (shadowRoots.length) {
      // They come out as templates, which a reader of HTML passes by.
      html = document.documentElement.getHTML({ shadowRoots }).replace(/<(\/?)template\b/g, "<$1div");
    }
    return [location.href, html.slice(0, mostChars), [...new Set([...links, ...cardTexts()])]];
  }

  // Its controls.

  const CONTROLS = "a, button, input[type=button], input[type=submit], [role=button], [onclick], li, span, div";
  const DISABLED = "[disabled], [aria-disabled=true], .disabled, .is-disabled, [hidden]";

  function canPress(element) {
    const sendsAnswers = element.type === "submit" && element.form?.querySelector("textarea, [type=password]");
    return !leadsAway(element) && !element.closest(DISABLED) && !sendsAnswers && element.checkVisibility();
  }

  function numberOf(element) {
    const isNumber = (each) => /^\d{1,5}$/.test(textOf(each));
    const inRow = (each) => each && [each.previousElementSibling, each.nextElementSibling].some((e) => e && isNumber(e));
    if (!isNumber(element) || element.closest("table[class*=calendar]")) return 0;
    return inRow(element) || inRow(element.parentElement) ? Number(textOf(element)) : 0;
  }

  // Presses the control at `index` among those that could show more. Returns the number of the page that
  // the list is then on, or 0 if there is no such control.
  function press(moreWords, nextWords, pageNumber, index) {
    const [more, next] = [moreWords, nextWords].map((words) => new RegExp(words, "i"));
    const labelsOf = (each) => [textOf(each), each.ariaLabel ?? "", each.title ?? ""];
    const says = (words) => (each) => labelsOf(each).some((label) => label.length < 60 && words.test(label));
    // A click on the innermost element reaches the handlers of all that are around it.
    const innermost = (found) => found.filter((each) => !found.some((other) => other !== each && each.contains(other)));
    const all = select(CONTROLS).filter((each) => each.childElementCount < 4);
    const pick = (test) => innermost(all.filter(test)).filter(canPress);
    const isNamedMore = (each) => /load[-_]?more/i.test(`${each.id} ${each.className}`);
    const isNext = (each) => says(next)(each) || each.matches(".next, .btn-next, [rel=next]");
    const numbers = pick((each) => numberOf(each) > pageNumber).sort((a, b) => numberOf(a) - numberOf(b));
    const controls = [
      ...[...new Set([...pick(isNamedMore), ...pick(says(more)).reverse()])].slice(0, 2).map((each) => [each, pageNumber]),
      ...pick(isNext).slice(-1).map((each) => [each, pageNumber + 1]),
      ...numbers.slice(0, 1).map((each) => [each, numberOf(each)]),
      ...select("select").filter(listsPages).map((each) => [each.options[pageNumber], pageNumber + 1]),
    ];
    const [control, number] = controls[index] ?? [null, 0];
    if (control) later(() => work(control)); // After this call has returned: a click may leave the page.
    return control ? number : 0;
  }

  const listsPages = (box) => [0, 1].every((at) => box.options[at]?.text.match(/\d+/)?.[0] === String(at + 1));

  function work(control) {
    if (control.tagName !== "OPTION") return control.click();
    control.selected = true;
    control.closest("select").dispatchEvent(new Event("change", { bubbles: true }));
  }

  async function scroll() {
    // With no style sheets a list is short. Room above it lets its end leave the window, and come back.
    document.documentElement.style.paddingTop = "200vh";
    window.scrollTo(0, 0);
    await new Promise((resolve) => requestAnimationFrame(() => later(resolve, QUIET_MS)));
    window.scrollTo(0, document.documentElement.scrollHeight);
    for (const box of listeners.scroll) {
      box.scrollTop = box.scrollHeight;
      box.dispatchEvent(new Event("scroll"));
    }
  }

  // Cards: the rows of a list that hold no link, and open their post by a script.

  const listeners = { click: new WeakSet(), scroll: new Set() };
  const listen = EventTarget.prototype.addEventListener;
  Element.prototype.addEventListener = function (type, ...rest) {
    if (type === "click" || type === "scroll") listeners[type].add(this);
    return listen.call(this, type, ...rest);
  };

  const cards = new Map(); // By their text.
  function isCard(element) {
    const isPressed = element.onclick || listeners.click.has(element) || element.protocol === "javascript:";
    if (!isPressed || element.closest("button") || element.type === "submit") return false;
    const length = textOf(element).length;
    return length >= 4 && length < 1000 && !/^\d+$/.test(textOf(element)) && !leadsAway(element);
  }
  const currentCards = () => [...document.querySelectorAll("body *")].filter(isCard);
  const cardTexts = () => currentCards().map((card) => textOf(card).slice(0, 200));
  function rememberCards() {
    for (const card of currentCards()) if (cards.size < MOST_CARDS) cards.set(textOf(card), card);
  }

  // Where each card leads. The page has no network by now, so a press can change nothing on the site.
  async function pressCards() {
    const targets = new Set();
    const record = (url) => url && targets.add(new URL(url, document.baseURI).href);
    window.open = (url) => void record(url);
    history.pushState = (_state, _title, url) => {
      record(url);
      throw new DOMException("The page stays where it is.", "DataCloneError");
    };
    window.navigation?.addEventListener("navigate", (event) => {
      if (!event.formData) record(event.destination.url);
      event.preventDefault();
    });
    for (const card of cards.values()) {
      card.click?.();
      await sleep(0);
    }
    return [...targets];
  }

  // Its end.

  function retire() {
    document.documentElement.replaceChildren();
    for (let id = later(() => {}); id > 0; id--) cancel(id);
    window.stop();
  }

  const calls = Object.freeze({ quiet, snapshot, press, scroll, pressCards, retire });
  Object.defineProperty(window, "__shardcrawl", { value: calls });
})();
