// The chat. The user's own conversation gets each text once, and is never replayed.
// The preview sends the same words to a dry run with another profile.

import {
  byId, call, chips, element, newKey, onSubmit, patiently, scrollToEnd, showError, systemBubble, userBubble,
} from "./parts.js";

const STORED_AS = `chat ${location.pathname}`;
const COLUMNS = ["mine", "other"];
const STANDS = "Anything that was already done still stands.";
const UNSURE = "Your last message got no answer, and may have been carried out. Check before you repeat it.";

// All that a reload, or Back, brings back.
const state = {
  rows: [], // a turn is {text, key} and each column's answer; a {notice} ends a conversation
  ids: {}, // of each column's conversation
  profiles: {}, // as the pickers show them
  startedWith: null, // the profile of the user's own conversation
  isComparing: false,
  unsent: "",
  refused: null, // the last turn, if it went back into the box
  ...JSON.parse(sessionStorage.getItem(STORED_AS)),
};
const box = byId("text");
const shown = new WeakMap(); // each row's element
const underWay = {}; // what stops each column's calls

function save() {
  state.unsent = box.value;
  try {
    sessionStorage.setItem(STORED_AS, JSON.stringify(state));
  } catch {
    sessionStorage.removeItem(STORED_AS); // an older copy would hide the latest turns
    showError(new Error("the browser's storage is full, so a reload will lose this conversation"));
  }
}

/** Those of the conversation that is going on. */
const turns = () => state.rows.slice(state.rows.findLastIndex((row) => row.notice) + 1);
const unanswered = () => turns().find((turn) => !turn.mine);
const hasNewProfile = () =>
  turns().length > 0 && JSON.stringify(state.startedWith) !== JSON.stringify(state.profiles.mine);

// The conversations.

async function answerTo({ text, key }, column, signal) {
  const isMine = column === "mine";
  const opening = { profile: isMine ? state.startedWith : state.profiles.other, log: isMine, dry_run: !isMine };
  state.ids[column] ??= (await call("POST", "conversations", opening, { signal })).id;
  save(); // a retry after a reload must reach the same conversation
  return call("POST", `conversations/${state.ids[column]}/turns`, { text }, { key, signal });
}

async function ask(turn, column, isStalled = false) {
  const { signal } = (underWay[column] = new AbortController());
  const answer = patiently(cellOf(turn, column), (own) => answerTo(turn, column, own), { signal, isStalled });
  scrollToEnd();
  turn[column] = await answer;
  if (column === "mine") byId("error").textContent = "";
  drawCell(turn, column);
  update();
  scrollToEnd();
}

/** Returns whether it took the text. */
function say(text) {
  if (unanswered()) {
    showError(new Error("your last message has no answer yet"));
    return false;
  }
  if (hasNewProfile()) close(`A new conversation, with your new profile. ${STANDS}`);
  if (!text.trim() && turns().length) return false; // an empty first turn lets the system open
  if (!turns().length) {
    end("mine"); // a refused first turn may have left one with another profile
    state.startedWith = state.profiles.mine;
  }
  const turn = { text, key: state.refused?.text === text ? state.refused.key : newKey() };
  state.refused = null;
  byId("error").textContent = "";
  add(turn);
  deliver(turn);
  return true;
}

async function deliver(turn, isStalled = false) {
  try {
    await ask(turn, "mine", isStalled);
    preview();
  } catch (error) {
    const isLost = error.status === 404;
    if (isLost && error.wasRetried) return close(`${lossNotice()} ${UNSURE}`);
    // It isn't sent on by itself: a "yes" means something else in a new conversation.
    shown.get((state.refused = state.rows.pop())).remove();
    box.value = `${turn.text} ${box.value}`.trim();
    if (isLost) close(`${lossNotice()} ${STANDS} Your message is back in the box.`);
    else showError(error);
    update();
  }
}

let isPreviewing = false;

/** Sends the preview the words that it lacks. If the server has lost it, that is all of them. */
async function preview() {
  if (isPreviewing) return;
  isPreviewing = true;
  const next = () => state.isComparing && turns().find((turn) => turn.mine && !turn.other);
  const mayHaveExpired = Boolean(state.ids.other);
  try {
    while (next()) await ask(next(), "other");
  } catch (error) {
    if (error.status === 404 && mayHaveExpired) return restartPreview();
    showError(new Error(`the preview has stopped: ${error.message}`));
  }
  isPreviewing = false;
}

function dropPreview() {
  end("other");
  isPreviewing = false;
  for (const turn of turns()) {
    delete turn.other;
    drawCell(turn, "other");
  }
}

function restartPreview() {
  dropPreview();
  update();
  preview();
}

function end(column) {
  underWay[column]?.abort();
  // If this fails, the conversation expires by itself.
  if (state.ids[column]) call("DELETE", `conversations/${state.ids[column]}`).catch(() => {});
  delete state.ids[column];
}

/** Ends the conversation, and leaves its turns on the page as they were. */
function close(notice) {
  end("mine");
  dropPreview();
  if (notice) add({ notice });
  update();
  scrollToEnd();
}

function lossNotice() {
  const seconds = model.limits.idle_seconds;
  const [count, unit] = seconds < 120 ? [seconds, "second"] : [Math.round(seconds / 60), "minute"];
  const idle = count.toLocaleString("en", { style: "unit", unit, unitDisplay: "long" });
  return `This conversation has ended: it was idle for ${idle}, or the server restarted. Your next message starts a new one.`;
}

async function checkStillOpen() {
  const [id, last] = [state.ids.mine, state.rows.at(-1)];
  const error = await call("GET", `conversations/${id}`).then(() => null, (error) => error);
  if (error?.status === 404 && last === state.rows.at(-1)) close(`${lossNotice()} ${STANDS}`);
}

// The page.

const cellOf = (turn, column) => shown.get(turn).querySelector(`.${column}`);

function add(row) {
  state.rows.push(row);
  drawRow(row);
}

function drawRow(row) {
  const cell = (className, ariaLabel) => element("div", { className, role: "group", ariaLabel });
  const made = row.notice
    ? element("p", { className: "notice" }, row.notice)
    : element("div", { className: "columns" }, cell("mine", "Your profile"), cell("other", "Preview with another profile"));
  shown.set(row, byId("rows").appendChild(made));
  if (!row.notice) for (const column of COLUMNS) drawCell(row, column);
}

function drawCell(turn, column) {
  const cell = cellOf(turn, column);
  const { replies = [], spans = [], fell_back = false } = turn[column] ?? {};
  cell.classList.toggle("fell-back", fell_back);
  if (column === "other" && !turn.other) cell.replaceChildren();
  else cell.replaceChildren(userBubble(...highlighted(turn.text, spans)), ...replies.map(rankedReply));
}

/** After each change of the state. */
function update() {
  for (const column of COLUMNS) {
    const slots = turns().findLast((turn) => turn[column])?.[column].slots;
    byId(`${column}-slots`).replaceChildren(...chips(slots ?? {}));
  }
  byId("changed").textContent = hasNewProfile()
    ? "Your next message starts a new conversation with this profile. Change it back to go on with this one."
    : "";
  save();
}

function drawIntro({ greeting, examples, values }) {
  const intro = byId("intro");
  intro.append(systemBubble(greeting));
  if (examples.length) {
    const button = (text) => element("button", { className: "quiet", dir: "auto", onclick: () => suggest(text) }, text);
    intro.append(element("h2", {}, "You can ask"), element("div", { className: "chips" }, ...examples.map(button)));
  }
  const listed = Object.entries(values).flatMap(([slot, known]) => [
    element("dt", {}, slot.replaceAll("_", " ")),
    element("dd", { dir: "auto" }, known.join(", ")),
  ]);
  if (listed.length) intro.append(element("h2", {}, "Values that I know"), element("dl", {}, ...listed));
}

function suggest(text) {
  say(text);
  box.focus();
  update();
}

/** Chooses the profile from before a reload, or else the value at `preferred` of each attribute. */
function drawPicker(column, attributes, preferred) {
  const [picker, earlier] = [byId(`${column}-profile`), state.profiles[column]];
  for (const [name, values] of Object.entries(attributes)) {
    const options = values.map((value) => new Option(value, value));
    const control = values.length
      ? element("select", { name }, new Option("not given", ""), ...options)
      : element("input", { name, placeholder: "not given" });
    control.value = (earlier ? earlier[name] : values.at(preferred)) ?? "";
    if (control.selectedIndex < 0) control.value = ""; // the server now has another model
    picker.append(element("label", {}, name, control));
  }
  const read = () => {
    const given = [...picker.elements].filter((control) => control.value);
    state.profiles[column] = Object.fromEntries(given.map((control) => [control.name, control.value]));
  };
  read();
  picker.addEventListener("change", () => {
    read();
    if (column === "other") restartPreview();
    else update();
  });
}

function highlighted(text, spans) {
  const points = [...text]; // spans count code points, and a string's indices don't
  const pieces = [];
  let done = 0;
  for (const { slot, start, end } of spans) {
    if (start < done) continue; // one value can fill two slots
    const mark = element("mark", {}, points.slice(start, end).join(""));
    mark.dataset.slot = slot;
    pieces.push(points.slice(done, start).join(""), mark);
    done = end;
  }
  return [...pieces, points.slice(done).join("")];
}

function percent(probability) {
  return probability < 0.001 ? "<0.1%" : `${(100 * probability).toFixed(1)}%`;
}

function label({ text, call }) {
  if (!call) return text;
  const given = Object.entries(call.arguments).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return `${call.name}(${given.join(", ")})`;
}

function rankedReply(shown) {
  const { text, call, probability, alternatives } = shown;
  const bubble = call ? element("p", { className: "look-up", title: "A call of a tool" }, label(shown)) : systemBubble(text);
  const reply = element("div", { className: "reply" }, bubble);
  if (probability) {
    const rows = alternatives.map((each) =>
      element("li", {}, element("span", { dir: "auto" }, label(each)), element("b", {}, percent(each.probability))),
    );
    const summary = element("summary", { title: "Show the runners-up" }, percent(probability));
    const list = rows.length ? element("ol", { ariaLabel: "Runners-up" }, ...rows) : "No runners-up";
    reply.append(element("details", {}, summary, list));
  }
  return reply;
}

// The start.

let model;

async function load() {
  box.value ||= state.unsent;
  state.rows.forEach(drawRow);
  const describe = (signal) => call("GET", "model", undefined, { signal });
  model = await patiently(byId("intro"), describe, { waiting: "Loading…" });
  drawIntro(model);
  drawPicker("mine", model.attributes, -1);
  drawPicker("other", model.attributes, 0);
  const hasProfiles = Object.keys(model.attributes).length > 0;
  byId("profiles").hidden = byId("compare").parentElement.hidden = !hasProfiles;
  byId("compare").checked = state.isComparing &&= hasProfiles;
  byId("logged").hidden = !model.logged;
  update();
  if (state.rows.length) scrollToEnd();
  if (unanswered()) deliver(unanswered(), true);
  else if (turns().length) checkStillOpen().then(preview);
}

const loaded = load();
loaded.catch(showError);

onSubmit(byId("say"), async () => {
  await loaded;
  if (say(box.value)) box.value = "";
  box.focus();
  update();
});
box.addEventListener("input", save);
byId("compare").addEventListener("change", () => {
  state.isComparing = byId("compare").checked;
  save();
  preview();
});
byId("restart").addEventListener("click", () => {
  const wasUnanswered = unanswered();
  close();
  state.rows = [];
  byId("rows").replaceChildren();
  byId("error").textContent = "";
  if (wasUnanswered) add({ notice: UNSURE });
  update();
  box.focus();
});
