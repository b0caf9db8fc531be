
const span = (className, ...children) => element("span", {className}, ...children);
const notice = text => element("li", {className: "empty"}, text);

/** Makes a list one stop of the Tab key. The arrow keys, Home and End move among its buttons. */
function oneTabStop(list) {
  const buttons = () => [...list.querySelectorAll("button")];
  const stopAt = chosen => buttons().forEach(button => (button.tabIndex = button === chosen ? 0 : -1));
  list.addEventListener("focusin", event => stopAt(event.target.closest("button") ?? buttons()[0]));
  list.addEventListener("keydown", event => {
    const all = buttons();
    const place = all.indexOf(event.target);
    const target = {ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: all.length - 1}[event.key];
    if (target === undefined) return;
    event.preventDefault();
    all[target]?.focus();
  });

  /** Replaces the rows, and keeps the focus at the same place. */
  return rows => {
    const focused = buttons().indexOf(document.activeElement);
    list.replaceChildren(...rows);
    const stop = buttons().at(Math.min(Math.max(focused, 0), buttons().length - 1));
    stopAt(stop);
    if (focused >= 0) stop?.focus({preventScroll: true});
  };
}

/** A list that is fetched a page at a time. It shows only the latest question's answer, or why there is none. */
class Panel {
  #list;
  #fill;
  #question = null;
  #entries = [];
  #latestRequest = 0;

  constructor(id, pageSize) {
    this.#list = byId(id);
    this.#fill = oneTabStop(this.#list);
    this.pageSize = pageSize;
    this.hasFailed = false;
  }

  get entries() {
    return this.#entries;
  }

  /** `fetch(offset, limit)` gives entries, `rows(entries)` their elements, and `otherwise` stands for none. */
  ask(question) {
    this.#question = question;
    this.#list.scrollTop = 0;
    return this.#load(0);
  }

  /** The same question again, from its first page. */
  reload() {
    return this.#question && this.#load(0);
  }

  /** Shows a text in the place of an answer. One that is still on its way is dropped. */
  say(text) {
    this.#latestRequest += 1;
    this.#question = null;
    this.#entries = [];
    this.#show([notice(text)], false);
  }

  async #load(offset) {
    const {fetch, rows, otherwise} = this.#question;
    const own = ++this.#latestRequest;
    this.#list.setAttribute("aria-busy", true);
    // One entry more than a page tells whether there is another.
    const outcome = await fetch(offset, this.pageSize + 1).catch(error => error);
    if (own !== this.#latestRequest) return;
    const hasFailed = outcome instanceof Error;
    this.#entries = [...this.#entries.slice(0, offset), ...(hasFailed ? [] : outcome.slice(0, this.pageSize))];
    const shown = hasFailed && !offset ? [] : rows(this.#entries);
    const loading = (text, from) => element("button", {onclick: () => this.#load(from)}, text);
    if (hasFailed) {
      const why = element("p", {role: "alert"}, outcome.message);
      shown.push(element("li", {className: "failure"}, why, loading("Try again", offset)));
    } else if (outcome.length > this.pageSize) {
      shown.push(element("li", {className: "more"}, loading("Show more", this.#entries.length)));
    }
    this.#show(shown.length ? shown : [notice(otherwise)], hasFailed && !offset);
  }

  #show(rows, hasFailed) {
    this.hasFailed = hasFailed;
    this.#fill(rows);
    this.#list.setAttribute("aria-busy", false);
  }
}

