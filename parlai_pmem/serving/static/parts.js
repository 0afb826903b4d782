// What the pages share. Text enters a page only as text nodes.

const SECONDS_BEFORE_RETRY = 5;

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

/** For `Idempotency-Key`. A page that comes over plain HTTP has no `crypto.randomUUID`. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

let tokenAsked = null; // calls that are refused together share one question

/** Calls the API, and asks for the token if the server wants one. A refusal throws. */
export async function call(method, path, body, { key, signal } = {}) {
  const token = sessionStorage.getItem("token");
  const unreachable = () => {
    throw new Error("the server can't be reached");
  };
  const response = await fetch(path, {
    method,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...(key && { "Idempotency-Key": key }) },
    body: JSON.stringify(body),
    keepalive: method === "DELETE", // it may be a closing page's last act
    signal,
  }).catch(unreachable);
  const { ok, status } = response;
  if (status === 401) {
    sessionStorage.setItem("token", await (tokenAsked ??= askForToken(Boolean(token))));
    tokenAsked = null;
    return call(method, path, body, { key, signal });
  }
  if (ok) return status === 204 ? {} : response.json().catch(unreachable);
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `the server gave error ${status}`), { status });
}

/**
 * Shows in `place` that `send(signal)` is waiting, and offers to repeat it while its outcome is
 * unknown, so it must be safe to repeat. A refusal throws, with `wasRetried`. Once `signal` aborts,
 * the promise never settles. `isStalled` starts with the offer, for what an earlier page sent.
 */
export function patiently(place, send, { signal, waiting = "Waiting for a reply…", isStalled } = {}) {
  const status = element("span", { role: "status" });
  const retry = element("button", { type: "button", className: "quiet", hidden: true }, "Try again");
  const line = element("p", { className: "waiting" }, status, retry);
  const { promise, resolve, reject } = Promise.withResolvers();
  let attempt, timer;

  function drop() {
    attempt?.abort(); // or hung calls would use up the browser's connections
    clearTimeout(timer);
  }

  function stall(cause) {
    clearTimeout(timer);
    status.textContent = cause;
    retry.hidden = false;
    line.classList.add("stalled");
    line.scrollIntoView({ block: "nearest" });
  }

  function finish() {
    drop();
    signal?.removeEventListener("abort", finish);
    if (document.activeElement === retry) byId("text")?.focus({ preventScroll: true });
    line.remove();
  }

  async function run(wasRetried) {
    drop();
    const own = (attempt = new AbortController()).signal;
    status.textContent = waiting;
    line.classList.remove("stalled");
    timer = setTimeout(stall, 1000 * SECONDS_BEFORE_RETRY, "The server hasn't answered yet.");
    try {
      const answer = await send(own);
      if (own.aborted) return;
      resolve(answer);
    } catch (error) {
      if (own.aborted) return;
      // A proxy's error, or none at all, doesn't say whether the call was carried out.
      if ([undefined, 502, 503, 504].includes(error.status)) {
        return stall(`${wasRetried ? "Still no" : "No"} answer: ${error.message}.`);
      }
      reject(Object.assign(error, { wasRetried }));
    }
    finish();
  }

  place.append(line);
  retry.addEventListener("click", () => run(true));
  signal?.addEventListener("abort", finish);
  if (isStalled) stall("No answer had come when you left the page.");
  else run(false);
  return promise;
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
