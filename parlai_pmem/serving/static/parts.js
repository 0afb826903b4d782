// What the chat's and the judges' pages share. Text enters a page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const userBubble = (...content) =>
  element("p", { className: "bubble user", dir: "auto" }, ...content);

export const systemBubble = (text) =>
  text.trimStart().startsWith("api_call")
    ? element("p", { className: "look-up", title: "A look-up in the knowledge base" }, text)
    : element("p", { className: "bubble system", dir: "auto" }, text);

export const chips = (values) =>
  Object.entries(values).map(([name, value]) =>
    element("span", { className: "chip" }, element("small", {}, name), " ", value),
  );

export function scrollToEnd() {
  byId("log").scrollTop = byId("log").scrollHeight;
}

/** Calls the API, and asks for the token if the server wants one. A refusal throws. */
export async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
    keepalive: method === "DELETE", // it may be a closing page's last act
  }).catch(() => {
    throw new Error("the server can't be reached");
  });
  if (response.status === 401) {
    sessionStorage.setItem("token", await askForToken(Boolean(token)));
    return call(method, path, body);
  }
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.detail ?? response.statusText), { status: response.status });
}

function askForToken(wasWrong) {
  const input = element("input", { id: "token", type: "password", required: true, pattern: "[!-~]+" });
  const question = wasWrong ? "That token is wrong. Try again" : "This server's token";
  const form = element("form", {}, element("label", {}, question, input), element("button", {}, "Go on"));
  const dialog = element("dialog", {}, form);
  dialog.addEventListener("close", () => dialog.showModal()); // nothing works without it
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    onSubmit(form, () => {
      dialog.remove();
      resolve(input.value);
    }),
  );
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

export function showError(error) {
  byId("error").textContent = `Sorry, ${error.message}.`;
}

let queue = Promise.resolve();

/** Runs the user's actions one at a time, in order, and shows the cause if one fails. */
export function inTurn(action) {
  byId("error").textContent = "";
  queue = queue.then(action).catch(showError);
}

/** Hands each text to `send`. One that is refused goes back into the box. */
export function onSay(send) {
  const box = byId("text");
  onSubmit(byId("say"), () => {
    const text = box.value;
    box.value = "";
    box.focus();
    inTurn(() =>
      send(text).catch((error) => {
        box.value ||= text;
        throw error;
      }),
    );
  });
}
