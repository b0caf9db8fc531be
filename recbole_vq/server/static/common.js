/** Where the routes are. A proxy may serve them under a prefix, and this page with or without a slash after it. */
const ROOT = new URL(document.querySelector("#docs") ? "." : `${location.pathname.replace(/\/$/, "")}/`, location.href);
const RETRY_MS = 5000;

const byId = id => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Strings among the children become text nodes, so nothing from the model is ever read as HTML. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function complain(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

/** The server's JSON. A `body` makes it a POST. A failure throws an error that says what went wrong. */
async function request(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})};
  const options = {method: body ? "POST" : "GET", headers, body: JSON.stringify(body), cache: "no-store"};
  const response = await fetch(new URL(path, ROOT), options).catch(() => {
    throw new Error("The server does not answer. Check that recbole-vq serve is running.");
  });
  // A proxy's own answers are no JSON.
  const content = await response.json().catch(() => null);
  if (response.ok && content) return content;
  if (response.status === 401) askForToken(Boolean(token));
  const detail = typeof content?.detail === "string" && content.detail;
  const message = detail || `The answer was not this server's (status ${response.status}). Check any proxy in front of it.`;
  throw Object.assign(new Error(message), {status: response.status});
}

/** The server's JSON, or null after the top of the page has said what went wrong. */
async function call(path) {
  try {
    const content = await request(path);
    complain("");
    return content;
  } catch (error) {
    complain(error.status === 401 ? "" : error.message);
    return null;
  }
}

function askForToken(wasWrong) {
  document.querySelector("main").hidden = true;
  byId("sign-in").hidden = false;
  byId("wrong-token").hidden = !wasWrong;
  byId("token").select();
}

function describe(info) {
  const sizes = [counted(info.items, "item"), counted(info.users, "customer"), counted(info.events, "event")];
  byId("about").replaceChildren(element("b", {}, info.model), ` · version ${info.version} · ${sizes.join(" · ")}`);
}

/** Runs `show` with the model's description: now, or once the token is given. */
function start(show) {
  for (const link of document.querySelectorAll("nav a")) link.href = new URL(link.getAttribute("href"), ROOT);
  async function open() {
    const info = await call("info");
    if (!info) {
      if (byId("sign-in").hidden) setTimeout(open, RETRY_MS);
      return;
    }
    byId("sign-in").hidden = true;
    document.querySelector("main").hidden = false;
    describe(info);
    await show(info);
  }
  byId("sign-in").onsubmit = event => {
    event.preventDefault();
    const token = byId("token").value.trim();
    // No header can carry other characters.
    if (!/^[!-~]+$/.test(token)) return askForToken(true);
    sessionStorage.setItem("token", token);
    open();
  };
  open();
}
