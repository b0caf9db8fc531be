const FOUND = 30, HISTORY = 200, LISTED = 10, MOST_TRIED = 100, TYPING_MS = 150;
const SCORE = {maximumFractionDigits: 2, maximumSignificantDigits: 3, roundingPriority: "morePrecision"};
const DAY = new Intl.DateTimeFormat("en-GB", {dateStyle: "medium", timeZone: "UTC"});

/** `tried` are items on top of the customer's history. `ranks` are those of the list before, if it is comparable. */
const state = {finding: "users", user: null, tried: [], ranks: null};

/** A `call` that gives null if a later one has begun, so a slow answer never replaces a newer one. */
function latestOnly() {
  let latest = 0;
  return async (...request) => {
    const own = ++latest, content = await call(...request);
    return own === latest ? content : null;
  };
}
const callSearch = latestOnly(), callHistory = latestOnly(), callList = latestOnly();

const span = (className, ...children) => element("span", {className}, ...children);
const name = item => element("bdi", {className: "name"}, item.text || item.item_id);

function fill(id, rows, otherwise) {
  byId(id).replaceChildren(...(rows.length ? rows : [element("li", {className: "empty"}, otherwise)]));
}

function itemRow(item, notes, before, after) {
  const details = span("details", item.text && element("code", {}, item.item_id), ...notes);
  const parts = [before, span("words", name(item), details), after];
  const button = element("button", {title: "Try this item", onclick: () => tryOn([...state.tried, item])}, ...parts);
  button.dataset.id = item.item_id;
  return element("li", {}, button);
}

function userRow({user_id: id, events}) {
  const parts = [span("words", element("bdi", {className: "name"}, id)), span("note", counted(events, "event"))];
  const button = element("button", {onclick: () => choose(id)}, ...parts);
  button.dataset.user = id;
  return element("li", {}, button);
}

function markChosen() {
  for (const button of document.querySelectorAll("[data-user]")) {
    button.setAttribute("aria-current", button.dataset.user === state.user);
  }
}

async function search() {
  const finding = state.finding;
  const found = await callSearch(`${finding}?${new URLSearchParams({q: byId("search").value, limit: FOUND})}`);
  if (!found) return;
  const row = finding === "users" ? userRow : item => itemRow(item, [item.retired && span("tag", "retired")]);
  fill("found", found[finding].map(row), "Nothing matches.");
  byId("found").scrollTop = 0;
  markChosen();
}

function find(finding) {
  state.finding = finding;
  for (const each of ["users", "items"]) byId(`find-${each}`).setAttribute("aria-pressed", each === finding);
  Object.assign(byId("search"), {value: "", placeholder: finding === "users" ? "Customer id" : "Words or an item id"});
  return search();
}

async function showHistory() {
  // No user has the empty id.
  const answer = await callHistory(`history?${new URLSearchParams({user: state.user ?? "", limit: HISTORY})}`);
  if (!answer) return;
  const {events} = answer, rows = [];
  let shownDay = null;
  for (const event of events) {
    const day = event.time === null || Math.abs(event.time) > 8e12 ? null : DAY.format(1000 * event.time);
    if (day !== shownDay) rows.push(element("li", {className: "day"}, shownDay = day));
    const kind = event.kind ?? (event.disliked && "disliked");
    rows.push(itemRow(event, [kind && span(event.disliked ? "tag down" : "tag", kind)]));
  }
  if (events.length === HISTORY) rows.push(element("li", {className: "empty"}, `These are the latest ${HISTORY}.`));
  fill("history", rows, "No history. Pick a customer, or try some items.");
  byId("history").scrollTop = 0;
}

function movement(item, rank) {
  const before = state.ranks?.get(item.item_id);
  if (!state.ranks || before === rank) return null;
  if (before === undefined) return span("move new", "new");
  return before > rank ? span("move up", `▲ ${before - rank}`) : span("move down", `▼ ${rank - before}`);
}

async function showList() {
  const history = state.tried.map(item => item.item_id);
  byId("list").setAttribute("aria-busy", true);
  const question = {user: state.user, history, k: LISTED, explain: true, exclude_seen: byId("only-new").checked};
  const answer = await callList("recommend", question);
  if (!answer) return;
  const hadFocus = [...byId("list").children].findIndex(row => row.contains(document.activeElement));
  const rows = answer.items.map((item, rank) => {
    const reasons = item.reasons.map(reason => element("bdi", {className: "tag reason"}, reason));
    const score = span("score", item.score.toLocaleString("en", SCORE));
    return itemRow(item, reasons, span("rank", `${rank + 1}`), span("figures", score, movement(item, rank)));
  });
  fill("list", rows, "No item is left to list.");
  rows[hadFocus]?.firstChild.focus({preventScroll: true});
  byId("list").setAttribute("aria-busy", false);
  state.ranks = new Map(answer.items.map((item, rank) => [item.item_id, rank]));
}

function tryOn(items) {
  state.tried = items.slice(-MOST_TRIED);
  const chips = state.tried.map((item, place) => {
    const onclick = () => tryOn(state.tried.filter((_, other) => other !== place));
    return element("li", {}, element("button", {title: "Take this item out", onclick}, name(item), span("cross", "×")));
  });
  byId("tried").replaceChildren(...chips);
  byId("clear").hidden = !chips.length;
  const note = chips.length ? "Trying these." : "Pick any item to see what it would change.";
  byId("trial-note").textContent = `${note} Nothing is recorded.`;
  return showList();
}

function choose(user) {
  Object.assign(state, {user, ranks: null});
  byId("who").replaceChildren(...(user === null ? ["A new visitor"] : ["Customer ", element("bdi", {}, user)]));
  byId("forget").hidden = user === null;
  markChosen();
  return Promise.all([showHistory(), tryOn([])]);
}

let typing;
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
};
byId("find-users").onclick = () => find("users");
byId("find-items").onclick = () => find("items");
byId("forget").onclick = () => choose(null);
byId("clear").onclick = () => tryOn([]);
byId("only-new").onchange = showList;

start(info => {
  byId("only-new").checked = !info.recommend_seen;
  return Promise.all([find("users"), choose(null)]);
});
