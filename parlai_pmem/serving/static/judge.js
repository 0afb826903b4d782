// The judges' page: play a case, score the conversation, and go on to the next.

import {
  byId, call, chips, inTurn, onSay, onSubmit, scrollToEnd, systemBubble, userBubble,
} from "./parts.js";

let round = null;

async function deal() {
  const judge = sessionStorage.getItem("judge");
  byId("leave").hidden = !judge;
  const progress = judge ? await call("POST", "rounds", { judge }) : {};
  round = progress.round;
  byId("welcome").hidden = Boolean(judge);
  byId("round").hidden = !round;
  byId("thanks").hidden = !judge || Boolean(round);
  byId("progress").textContent = judge ? `${judge}: ${progress.scored} of ${progress.total} scored` : "";
  if (round) {
    byId("profile").replaceChildren(...chips(round.profile));
    byId("goal").textContent = round.goal;
    const bubble = ({ speaker, text }) => (speaker === "user" ? userBubble : systemBubble)(text);
    byId("log").replaceChildren(...round.turns.map(bubble));
    byId("verdict").reset();
    showScores();
    scrollToEnd();
  }
  byId(judge ? "text" : "name").focus();
}

async function callRound(path, body) {
  try {
    return await call("POST", `rounds/${round.id}/${path}`, body);
  } catch (error) {
    if (error.status === 404) await deal();
    throw error;
  }
}

function showScores() {
  for (const slider of byId("verdict").querySelectorAll("input")) {
    byId(`${slider.id}-shown`).textContent = slider.valueAsNumber.toFixed(1);
  }
}

onSubmit(byId("welcome"), () => {
  sessionStorage.setItem("judge", byId("name").value);
  inTurn(deal);
});

byId("leave").addEventListener("click", () => {
  sessionStorage.removeItem("judge");
  inTurn(deal);
});

onSay(async (text) => {
  const { replies } = await callRound("turns", { text });
  byId("log").append(userBubble(text), ...replies.map(systemBubble));
  scrollToEnd();
});

byId("verdict").addEventListener("input", showScores);
onSubmit(byId("verdict"), () =>
  inTurn(async () => {
    await callRound("scores", {
      task_completion: byId("completion").valueAsNumber,
      satisfaction: byId("satisfaction").valueAsNumber,
    });
    await deal();
  }),
);

inTurn(deal);
