// The judges' page: play a case, score the conversation, and go on to the next.

import {
  byId, call, chips, newKey, onSubmit, patiently, scrollToEnd, showError, systemBubble, userBubble,
} from "./parts.js";

const box = byId("text");
const sliders = [byId("completion"), byId("satisfaction")];
let progress = {};
let underWay = new AbortController(); // so that nothing of one round can reach the next
let isBusy = false;

/** One at a time: a second click mustn't score the next conversation. */
async function post(path, body, place, { key, waiting } = {}) {
  byId("unsent").textContent = byId("unsaved").textContent = "";
  const send = (signal) => call("POST", path, body, { key, signal });
  isBusy = true;
  try {
    return await patiently(place, send, { signal: underWay.signal, waiting });
  } finally {
    release();
  }
}

function release() {
  isBusy = false;
  for (const slider of sliders) slider.disabled = false;
}

/** Takes away all that the last round, or the last judge, has left on the page. */
function clear() {
  underWay.abort();
  underWay = new AbortController();
  release();
  for (const id of ["welcome", "round", "thanks"]) byId(id).hidden = true;
  for (const id of ["saved", "error", "unsent", "unsaved", "progress"]) byId(id).textContent = "";
  for (const form of document.forms) form.reset();
  for (const slider of sliders) showScore(slider, false);
}

function welcome() {
  sessionStorage.removeItem("judge");
  clear();
  byId("leave").hidden = true;
  byId("welcome").hidden = false;
  byId("name").focus();
}

/** Returns whether it could. */
async function deal() {
  const judge = sessionStorage.getItem("judge");
  clear();
  byId("leave").hidden = false;
  try {
    progress = await post("rounds", { judge }, byId("news"), { waiting: "Loading…" });
  } catch (error) {
    welcome();
    byId("name").value = judge;
    showError(error);
    return false;
  }
  const { round, scored, total } = progress;
  byId("progress").textContent = `${judge}: ${scored} of ${total} scored`;
  byId(round ? "round" : "thanks").hidden = false;
  if (round) {
    byId("profile").replaceChildren(...chips(round.profile));
    byId("goal").textContent = round.goal;
    const bubble = ({ speaker, text }) => (speaker === "user" ? userBubble : systemBubble)(text);
    byId("log").replaceChildren(...round.turns.map(bubble));
    scrollToEnd();
  }
  // Not the message box: a phone's keyboard would push the goal off the screen.
  byId(round ? "case" : "thanks").focus({ preventScroll: true });
  scrollTo(0, 0);
  return true;
}

/** The server has no such round. Only the count tells a lost answer to a save from a restart. */
async function dealAfterLoss(mayBeSaved) {
  const before = progress.scored;
  if (!(await deal())) return;
  if (progress.scored <= before) {
    byId("error").textContent = "The server restarted, so that conversation wasn't saved. Please play it again.";
  } else if (mayBeSaved) showSaved();
  else byId("error").textContent = "That conversation had already been scored, in another window.";
}

function showSaved() {
  if (progress.round) byId("saved").textContent = "Saved. Here is the next conversation.";
}

const isSet = (slider) => !slider.classList.contains("unset");

function showScore(slider, isChosen) {
  slider.classList.toggle("unset", !isChosen);
  slider.ariaValueText = isChosen ? slider.valueAsNumber.toFixed(1) : "not set";
  byId(`${slider.id}-shown`).textContent = slider.ariaValueText;
}

function showUnsaved(cause) {
  byId("unsaved").textContent = `Not saved: ${cause}.`;
  byId("unsaved").scrollIntoView({ block: "nearest" });
}

onSubmit(byId("welcome"), () => {
  sessionStorage.setItem("judge", byId("name").value);
  deal();
});
byId("leave").addEventListener("click", welcome);

onSubmit(byId("say"), async () => {
  const text = box.value;
  box.focus();
  if (!text.trim()) return;
  if (isBusy) {
    byId("unsent").textContent = "Not sent: the server has yet to answer.";
    return;
  }
  box.value = "";
  const bubble = byId("log").appendChild(userBubble(text));
  const answer = post(`rounds/${progress.round.id}/turns`, { text }, byId("log"), { key: newKey() });
  scrollToEnd();
  try {
    byId("log").append(...(await answer).replies.map(systemBubble));
    byId("unsent").textContent = byId("unsaved").textContent = "";
    scrollToEnd();
  } catch (error) {
    if (error.status === 404) return dealAfterLoss(false);
    bubble.remove();
    box.value = `${text} ${box.value}`.trim();
    byId("unsent").textContent = `Not sent: ${error.message}.`;
  }
});

for (const slider of sliders) {
  const choose = () => slider.disabled || showScore(slider, true);
  slider.addEventListener("input", choose);
  // To choose the middle moves nothing. Not "click", which the slider's label sends too.
  slider.addEventListener("pointerup", choose);
  slider.addEventListener("keydown", (event) => {
    if (event.key !== " ") return;
    event.preventDefault();
    choose();
  });
}

onSubmit(byId("verdict"), async () => {
  if (isBusy) return sliders[0].disabled || showUnsaved("your last message has no answer yet");
  if (!byId("log").querySelector(".user")) return showUnsaved("talk to the assistant before you score it");
  const unset = sliders.filter((slider) => !isSet(slider));
  if (unset.length) {
    unset[0].focus();
    return showUnsaved(`set ${unset.map((slider) => slider.labels[0].textContent.toLowerCase()).join(" and ")} first`);
  }
  const [task_completion, satisfaction] = sliders.map((slider) => slider.valueAsNumber);
  const path = `rounds/${progress.round.id}/scores`;
  for (const slider of sliders) slider.disabled = true; // a retry sends the same scores
  try {
    await post(path, { task_completion, satisfaction }, byId("verdict"), { waiting: "Saving…" });
  } catch (error) {
    return error.status === 404 ? dealAfterLoss(error.wasRetried) : showUnsaved(error.message);
  }
  if (await deal()) showSaved();
});

if (sessionStorage.getItem("judge")) deal();
else welcome();
