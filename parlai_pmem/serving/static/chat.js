// The chat: the same words go to two conversations, each with a profile of its own.

import {
  byId, call, chips, element, inTurn, onSay, scrollToEnd, showError, systemBubble, userBubble,
} from "./parts.js";

const words = []; // what the user has said; the log has a row for each
// No words may reach the server's log twice: training would take them for two users', and keep them.
let isLogged = false;

class Column {
  id = null;
  answered = 0; // how many of the words

  constructor(name) {
    this.name = name;
    this.picker = byId(`${name}-profile`);
  }

  /** Fills the picker, and chooses the value at `preferred` of each attribute. */
  offer(attributes, preferred) {
    for (const [name, values] of Object.entries(attributes)) {
      const options = values.map((value) => new Option(value, value));
      const control = values.length
        ? element("select", { name }, new Option("not given", ""), ...options)
        : element("input", { name, placeholder: "not given" });
      control.value = values.at(preferred) ?? "";
      this.picker.append(element("label", {}, name, control));
    }
  }

  get profile() {
    const given = [...this.picker.elements].filter((control) => control.value);
    return Object.fromEntries(given.map((control) => [control.name, control.value]));
  }

  async send(text) {
    // Only the user's own conversation may book or buy, and only with words that they have just typed.
    const isCopy = this !== mine || this.answered < words.length - 1;
    const body = { profile: this.profile, log: this === mine, dry_run: isCopy };
    this.id ??= (await call("POST", "conversations", body)).id;
    return call("POST", `conversations/${this.id}/turns`, { text });
  }

  /** Sends the words that this column hasn't answered. If it has expired, that is all of them. */
  async catchUp() {
    while (this.answered < words.length) {
      try {
        this.show(await this.send(words[this.answered]));
      } catch (error) {
        if (error.status !== 404 || !this.answered) throw error;
        if (isLogged && this === mine) words.push(...startOver().slice(-1));
        else this.end();
      }
    }
  }

  show({ replies, spans, slots, fell_back }) {
    const at = this.answered++;
    const row = byId("log").children[at] ?? byId("log").appendChild(newRow());
    const cell = row.querySelector(`.${this.name}`);
    cell.classList.toggle("fell-back", fell_back);
    cell.replaceChildren(userBubble(...highlighted(words[at], spans)), ...replies.map(rankedReply));
    byId(`${this.name}-slots`).replaceChildren(...chips(slots));
    scrollToEnd();
  }

  end() {
    // If this fails, the conversation expires by itself.
    if (this.id) call("DELETE", `conversations/${this.id}`).catch(() => {});
    this.id = null;
    this.answered = 0;
    for (const cell of byId("log").querySelectorAll(`.${this.name}`)) cell.replaceChildren();
    byId(`${this.name}-slots`).replaceChildren();
  }
}

const [mine, other] = [new Column("mine"), new Column("other")];

function newRow() {
  const cell = (className, ariaLabel) => element("div", { className, role: "group", ariaLabel });
  const cells = [cell("mine", "Your profile"), cell("other", "Another profile")];
  return element("div", { className: "columns" }, ...cells);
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

async function catchUp() {
  await mine.catchUp();
  if (byId("compare").checked) await other.catchUp();
}

/** Returns the words that it forgets. */
function startOver() {
  mine.end();
  other.end();
  byId("log").replaceChildren();
  return words.splice(0);
}

inTurn(async () => {
  const { attributes, logged } = await call("GET", "model");
  const hasProfiles = Object.keys(attributes).length > 0;
  mine.offer(attributes, -1);
  other.offer(attributes, 0);
  byId("profiles").hidden = byId("compare").parentElement.hidden = !hasProfiles;
  byId("compare").checked = hasProfiles;
  isLogged = logged;
  byId("logged").hidden = !logged;
});

onSay(async (text) => {
  words.push(text);
  try {
    await mine.catchUp();
  } catch (error) {
    words.pop();
    throw error;
  }
  await catchUp().catch(showError); // the words stand, even if the other column fails
});

for (const column of [mine, other]) {
  column.picker.addEventListener("change", () =>
    inTurn(() => {
      if (isLogged && column === mine) startOver();
      else column.end();
      return catchUp();
    }),
  );
}
byId("compare").addEventListener("change", () => inTurn(catchUp));
byId("restart").addEventListener("click", () => {
  inTurn(startOver);
  byId("text").focus();
});
window.addEventListener("pagehide", startOver);
