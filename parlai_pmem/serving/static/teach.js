// The builder talks or opens a log, and corrects a turn. The words are then answered anew.

import {
  byId, call, chips, element, inTurn, onSay, onSubmit, scrollToEnd, systemBubble, userBubble,
} from "./parts.js";

let talk = { said: [], now: null };
let slots = {}; // each with its known values
let wrongTurn = 0;

const profile = () =>
  Object.fromEntries([...byId("profile").elements].filter((c) => c.value).map((c) => [c.name, c.value]));
const upTo = (count) => ({ profile: profile(), now: talk.now, said: talk.said.slice(0, count) });
const button = (text, onclick, more = {}) =>
  element("button", { type: "button", className: "quiet", onclick, ...more }, text);

async function showAnswers() {
  const answers = talk.said.length ? await call("POST", "answers", upTo(talk.said.length)) : [];
  byId("log").replaceChildren(...answers.map(exchange));
  scrollToEnd();
}

function exchange({ replies, spans, fell_back }, at) {
  const shown = replies.map(({ text, call }) =>
    call
      ? element("p", { className: "look-up" }, `${call.name} ${JSON.stringify(call.arguments)}`)
      : systemBubble(text),
  );
  const found = chips(Object.fromEntries(spans.map((span) => [span.slot, span.text])));
  return element(
    "div",
    { className: fell_back ? "fell-back" : "" },
    userBubble(talk.said[at]),
    element("div", { className: "chips" }, ...found),
    ...shown,
    button("Fix", () => openFix(at), { ariaLabel: `Fix the answer to: ${talk.said[at]}` }),
  );
}

function openFix(at) {
  wrongTurn = at;
  for (const form of byId("fix").querySelectorAll("form")) form.reset();
  byId("fix-title").textContent = `“${talk.said[at]}”`;
  offerValues();
  byId("fix").showModal();
}

function offerValues() {
  const values = (slots[byId("slot").value] ?? []).filter((value) => value !== "…");
  byId("known").replaceChildren(...values.map((value) => new Option(value)));
}

async function showOverview() {
  const { replies, tools, attributes, can_undo, ...rest } = await call("GET", "overview");
  slots = rest.slots;
  byId("undo").disabled = !can_undo;
  byId("replies").replaceChildren(...replies.flatMap(editor));
  byId("right").replaceChildren(
    new Option("Choose…", ""),
    ...replies.map(({ name, say }) => new Option(say[0], name)),
    ...tools.map((name) => new Option(`Call ${name}`, name)),
  );
  byId("slot").replaceChildren(...Object.keys(slots).map((slot) => new Option(slot)));
  byId("value").hidden = !Object.keys(slots).length;
  byId("profiles").hidden = !Object.keys(attributes).length;
  for (const [name, values] of byId("profile").elements.length ? [] : Object.entries(attributes)) {
    const options = [new Option("not given", ""), ...values.map((value) => new Option(value))];
    const control = values.length ? element("select", { name }, ...options) : element("input", { name });
    byId("profile").append(element("label", {}, name, control));
  }
}

function editor({ name, uses, say }) {
  const forms = say.map((value, place) => {
    const box = element("textarea", { value, required: true, dir: "auto", ariaLabel: `The wording of ${name}` });
    const form = element("form", {}, box, element("button", { className: "quiet" }, "Save"));
    onSubmit(form, () => change("wordings", { name, place, text: box.value }));
    return form;
  });
  const drop = button("Drop", () => change("wordings", { name }), { ariaLabel: `Drop ${name}` });
  return [element("h2", {}, `${name}, used ${uses} times`, drop), ...forms];
}

async function showLogs() {
  byId("logs").textContent = "Reading them…";
  const entries = (await call("GET", "logs")).filter((log) => log.said.length).map((log) =>
    button(`${Math.round(100 * log.certainty)}% · ${log.said[0]}`, () => open(log)),
  );
  byId("logs").replaceChildren(...(entries.length ? entries : ["There are none; --logs names a file."]));
}

function open(log) {
  for (const control of byId("profile").elements) control.value = log.profile?.[control.name] ?? "";
  talk = { said: log.said, now: log.now };
  inTurn(showAnswers);
}

function change(path, body, done = "Saved and learnt.") {
  byId("fix").close();
  inTurn(async () => {
    byId("saved").textContent = "Learning…";
    try {
      await call("POST", path, body);
      await showOverview();
      await showAnswers();
    } catch (error) {
      byId("saved").textContent = "";
      byId("error").scrollIntoView();
      throw error;
    }
    byId("saved").textContent = done;
  });
}

onSay(async (text) => {
  talk.said.push(text);
  await showAnswers().catch((error) => {
    talk.said.pop();
    throw error;
  });
});
onSubmit(byId("pick"), () => change("corrections", { ...upTo(wrongTurn + 1), name: byId("right").value }));
onSubmit(byId("write"), () => change("corrections", { ...upTo(wrongTurn + 1), text: byId("new-reply").value }));
onSubmit(byId("value"), () =>
  change("synonyms", { slot: byId("slot").value, value: byId("meant").value, words: byId("words").value }),
);
byId("slot").addEventListener("change", offerValues);
byId("profile").addEventListener("change", () => inTurn(showAnswers));
byId("undo").addEventListener("click", () => change("undo", undefined, "Undone."));
byId("restart").addEventListener("click", () => open({ said: [], now: null, profile: profile() }));
byId("logs-part").addEventListener("toggle", ({ target }) => target.open && inTurn(showLogs));
inTurn(showOverview);
