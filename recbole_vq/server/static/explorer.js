const MOST_IN_CART = 100;
const TYPING_MS = 200;
const WATCH_MS = 3000;
const SCORE = {maximumFractionDigits: 2, maximumSignificantDigits: 3, roundingPriority: "morePrecision"};
const DAY = new Intl.DateTimeFormat("en-GB", {dateStyle: "medium", timeZone: "UTC"});

const found = new Panel("found", 30);
const past = new Panel("history", 200);
const pages = Object.fromEntries(["together", "list", "new", "again", "results"].map(id => [id, new Panel(id, 10)]));
const fillCart = oneTabStop(byId("cart"));

/** Each item's text by its id, as far as any answer has told it. */
const texts = new Map();
/** What the page shows now. The address holds it, so a reload, Back and a link all bring it back. */
let shown = null;
let finding = "users";
let version = null;

// The address

function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const cart = [...new Set(fields.getAll("cart"))].slice(-MOST_IN_CART);
  return {user: fields.get("user") || null, cart, query: fields.get("query") ?? ""};
}

function go(changes, {replace = false} = {}) {
  const {user, cart, query} = {...addressed(), ...changes};
  const fields = [["user", user], ...cart.map(id => ["cart", id]), ["query", query]].filter(([, value]) => value);
  const address = `${location.pathname}#${new URLSearchParams(fields)}`;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  show();
}

// Rows

const name = id => element("bdi", {className: "name"}, texts.get(id) || id);
const labelled = (className, label, text) => element("span", {className, role: "img", ariaLabel: label, title: label}, text);

function itemRow({item_id: id, text}, notes, before, after) {
  texts.set(id, text);
  const details = span("details", text && element("code", {}, id), ...notes);
  const parts = [before, span("words", name(id), details), after];
  const button = element("button", {title: "Put this in the cart", onclick: () => putInCart(id)}, ...parts);
  button.dataset.id = id;
  return element("li", {}, button);
}

function userRow(id, note) {
  const parts = [span("words", element("bdi", {className: "name"}, id)), span("note", note)];
  const button = element("button", {onclick: () => choose(id), ariaCurrent: id === shown.user}, ...parts);
  button.dataset.user = id;
  return element("li", {}, button);
}

function historyRows(events) {
  const rows = [];
  let shownDay = null;
  for (const event of events) {
    const day = event.time === null || Math.abs(event.time) > 8e12 ? null : DAY.format(1000 * event.time);
    if (day !== shownDay) rows.push(element("li", {className: "day"}, day));
    shownDay = day;
    const kind = event.kind ?? (event.disliked && "disliked");
    rows.push(itemRow(event, [kind && span(event.disliked ? "tag down" : "tag", kind)]));
  }
  return rows;
}

/** How an item has moved since the list `before`, of ids. Nothing is known of the places after that one's end. */
function movement(id, place, before) {
  const earlier = before.indexOf(id);
  if (earlier === place || (earlier < 0 && place >= before.length)) return null;
  if (earlier < 0) return labelled("move new", "New in this list", "new");
  const steps = Math.abs(earlier - place);
  if (earlier > place) return labelled("move up", `Up ${counted(steps, "place")}`, `▲ ${steps}`);
  return labelled("move down", `Down ${counted(steps, "place")}`, `▼ ${steps}`);
}

function listedRow(item, place, before) {
  const reasons = item.reasons.map(reason => element("bdi", {className: "tag reason", title: reason}, reason));
  const score = item.score.toLocaleString("en", SCORE);
  const figures = span("figures", labelled("score", `Score ${score}`, score), movement(item.item_id, place, before));
  return itemRow(item, reasons, span("rank", `${place + 1}`), figures);
}

// Finding

function search() {
  const kind = finding;
  const q = byId("search").value.trim();
  const userRows = users => {
    const rows = users.map(user => userRow(user.user_id, counted(user.events, "event")));
    return q && !rows.length ? [userRow(q, "unknown: ask anyway")] : rows;
  };
  const itemRows = items => items.map(item => itemRow(item, [item.retired && span("tag", "retired")]));
  return found.ask({
    fetch: async (offset, limit) => (await request(`${kind}?${new URLSearchParams({q, offset, limit})}`))[kind],
    rows: kind === "users" ? userRows : itemRows,
    otherwise: "Nothing matches.",
  });
}

function find(kind) {
  finding = kind;
  for (const each of ["users", "items"]) byId(`find-${each}`).setAttribute("aria-pressed", each === kind);
  Object.assign(byId("search"), {value: "", placeholder: kind === "users" ? "Customer id" : "Words or an item id"});
  return search();
}

// The customer

const choose = user => go({user, cart: []});

async function eventsOf(user, offset, limit) {
  return (await request(`history?${new URLSearchParams({user, offset, limit})}`)).events;
}

function showCustomer(user) {
  byId("who").replaceChildren(...(user === null ? ["A new visitor"] : ["Customer ", element("bdi", {}, user)]));
  byId("forget").hidden = user === null;
  byId("fallback").textContent = "";
  for (const button of document.querySelectorAll("[data-user]")) button.ariaCurrent = button.dataset.user === user;
  // Nothing of the customer before may stand beside this one's name.
  for (const panel of [past, ...Object.values(pages)]) panel.say("Loading…");
  if (user === null) return past.say("No history. Pick a customer.");
  past.ask({
    fetch: (offset, limit) => eventsOf(user, offset, limit),
    rows: historyRows,
    otherwise: "The model has no events of this customer.",
  });
}

// The cart

function putInCart(id) {
  if (!shown.cart.includes(id)) go({cart: [...shown.cart, id]});
  // On a phone the cart's list would change out of sight.
  const {top} = byId("cart-page").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("cart-page").scrollIntoView();
}

function showCart() {
  fillCart(shown.cart.map(id => {
    const onclick = () => go({cart: shown.cart.filter(other => other !== id)});
    const parts = [name(id), labelled("cross", "Take out of the cart", "×")];
    return element("li", {}, element("button", {title: "Take this out of the cart", onclick}, ...parts));
  }));
  byId("clear").hidden = !shown.cart.length;
}

/** An address holds only ids. If a text cannot be fetched, the id stands for it. */
async function nameCart() {
  const unnamed = shown.cart.filter(id => !texts.has(id));
  for (const id of unnamed) {
    const answer = await request(`items?${new URLSearchParams({q: id, limit: 1})}`).catch(() => null);
    if (answer?.items[0]?.item_id === id) texts.set(id, answer.items[0].text);
  }
  if (unnamed.length) showCart();
}

// The pages

function showPage(panel, options, otherwise, {compare = true} = {}) {
  const {user} = shown;
  const before = compare ? panel.entries.map(item => item.item_id) : [];
  let isFallback = false;
  return panel.ask({
    async fetch(offset, k) {
      const answer = await request("recommend", {user, ...options, offset, k, explain: true});
      isFallback = answer.fallback;
      return answer.items;
    },
    rows(items) {
      const note = "There is no history to go by, so this is what sells now.";
      if (panel === pages.list) byId("fallback").textContent = isFallback ? note : "";
      return items.map((item, place) => listedRow(item, place, before));
    },
    otherwise,
  });
}

function showPages() {
  const {cart} = shown;
  const afterCart = {history: cart, deny: cart};
  if (cart.length) showPage(pages.together, {cart}, "No item is left to list.");
  else pages.together.say("The cart is empty.");
  showPage(pages.list, afterCart, "No item is left to list.");
  showPage(pages.new, {...afterCart, exclude_seen: true}, "They have had every item.");
  showPage(pages.again, {only_seen: true, deny: cart}, "They have had nothing that is still on offer.");
}

function showResults() {
  const {query} = shown;
  if (byId("query").value !== query) byId("query").value = query;
  if (query.trim()) showPage(pages.results, {query}, "Nothing matches.", {compare: false});
  else pages.results.say("Type words or a description to search as this customer.");
}

/** Brings the page into line with the address. */
function show() {
  const before = shown;
  shown = addressed();
  const isNewUser = shown.user !== before?.user;
  if (isNewUser) showCustomer(shown.user);
  if (isNewUser || JSON.stringify(shown.cart) !== JSON.stringify(before.cart)) {
    showCart();
    nameCart();
    showPages();
  }
  if (isNewUser || shown.query !== before.query) showResults();
}

/** Asks again for what has failed, and for everything once the customer has new events or the model a new version. */
async function watch() {
  const info = !document.hidden && byId("sign-in").hidden && await call("info");
  if (!info) return;
  describe(info);
  const {user} = shown;
  const events = user !== null && await eventsOf(user, 0, past.pageSize).catch(() => null);
  const known = past.entries.slice(0, past.pageSize);
  const hasNewEvents = events && user === shown.user && JSON.stringify(events) !== JSON.stringify(known);
  for (const panel of [past, ...Object.values(pages)]) {
    if (panel.hasFailed || hasNewEvents || info.version !== version) panel.reload();
  }
  if (found.hasFailed) found.reload();
  version = info.version;
}

async function keepWatching() {
  await new Promise(resolve => setTimeout(resolve, WATCH_MS));
  await watch();
  keepWatching();
}

function whenTyped(id, act) {
  let pause;
  byId(id).oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(act, TYPING_MS);
  };
}

whenTyped("search", search);
// Back passes over the letters of one search.
whenTyped("query", () => go({query: byId("query").value}, {replace: Boolean(shown.query)}));
byId("search").onkeydown = event => {
  const typed = byId("search").value.trim();
  if (event.key === "Enter" && finding === "users" && typed) choose(typed);
};
byId("find-users").onclick = () => find("users");
byId("find-items").onclick = () => find("items");
byId("forget").onclick = () => choose(null);
byId("clear").onclick = () => go({cart: []});
addEventListener("popstate", () => shown && show());

start(info => {
  if (version === null) keepWatching();
  version = info.version;
  shown = null;
  show();
  return find("users");
});
