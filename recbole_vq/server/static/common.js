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

/** The server's JSON, or null after the page has said what went wrong. A `body` makes it a POST. */
async function call(path, body) {
  const token = sessionStorage.getItem("token");
  const headers = {"Content-Type": "application/json", ...(token && {Authorization: `Bearer ${token}`})};
  let response, content;
  try {
    response = await fetch(path, {method: body ? "POST" : "GET", headers, body: JSON.stringify(body), cache: "no-store"});
    content = await response.json();
  } catch {
    complain("The server does not answer. Check that recbole-vq serve is running.");
    return null;
  }
  if (response.status === 401) askForToken(Boolean(token));
  complain(response.ok || response.status === 401 ? "" : content.detail);
  return response.ok ? content : null;
}

function askForToken(wasWrong) {
  document.querySelector("main").hidden = true;
  byId("sign-in").hidden = false;
  byId("wrong-token").hidden = !wasWrong;
  byId("token").select();
}

/** Runs `show` with the model's description: now, or once the token is given. */
function start(show) {
  async function open() {
    const info = await call("info");
    if (!info) return;
    byId("sign-in").hidden = true;
    document.querySelector("main").hidden = false;
    const sizes = [counted(info.items, "item"), counted(info.users, "customer"), counted(info.events, "event")];
    byId("about").replaceChildren(element("b", {}, info.model), ` · ${sizes.join(" · ")}`);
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
