"""Two seeded domains as providers' chat logs, with calls and no labels. Each has a simulated user.

Ferries, in OpenAI's shape: two roles for a port, dates, a price limit, a list to pick from, an id
and an e-mail address that nobody says, and purchases that fail. Pizzas, in Anthropic's: a list of
toppings, a synonym, a default, and a quote that must be fetched again after each change.

    python tests/tool_domains.py NAME SIZE DIR
"""

import json
import random
import re
import sys
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from domains import invent, write_jsonl

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
YESES = ("Yes", "yes please", "Go ahead.", "That's right, thanks", "ok", "Yep, do it")
NOES = ("No, forget it.", "no thanks", "Actually, never mind.", "I'd rather not.")


class Log:
    """Writes one dialog down."""

    def __init__(self, shape):
        self.shape, self.messages = shape, []

    def say(self, role, text):
        self.messages.append({"role": role, "content": text})

    def call(self, function, **arguments):
        id, result = f"call_{len(self.messages)}", function(**arguments)
        if self.shape == "openai":
            called = {"name": function.__name__, "arguments": json.dumps(arguments)}
            calls = [{"id": id, "type": "function", "function": called}]
            self.messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            self.messages.append(
                {"role": "tool", "tool_call_id": id, "content": json.dumps(result)}
            )
        else:
            use = {"type": "tool_use", "id": id, "name": function.__name__, "input": arguments}
            self.say("assistant", [use])
            self.say(
                "user", [{"type": "tool_result", "tool_use_id": id, "content": json.dumps(result)}]
            )
        return result


def counted(rng, number):
    return rng.choice([str(number), WORDS[number]])


def listed(values):
    return " and ".join(filter(None, (", ".join(values[:-1]), values[-1])))


class Ferries:
    """`play` yields both sides of a dialog, as (role, text), and runs its tools through `call`."""

    shape, tool_names, committing = "openai", ("search_sailings", "buy_ticket"), "buy_ticket"
    PORTS = ("Kiel", "Riga", "Turku", "Gdynia", "Visby", "Rostock", "St Malo", "Hook of Holland")

    def __init__(self, rng, is_new=False):
        self.rng, self.today = rng, date(2027, 1, 1) + timedelta(rng.randrange(365))
        self.profile = {"email": f"{invent(rng).lower()}@mail.example"}
        origin, destination = rng.sample(self.PORTS, 2)
        day = self.today + timedelta(rng.choice([1, 2, 3, 5, 6, 12, 20]))
        self.goal = {"origin": origin, "destination": destination, "date": day.isoformat()}
        if rng.random() < 0.3:
            self.goal["max_price"] = rng.randrange(40, 90, 5)
        self.passengers, self.salt = rng.randint(1, 9 if is_new else 5), rng.random()
        self.sailings = []

    def search_sailings(self, origin, destination, date, max_price=None):
        rng = random.Random(f"{origin} {destination} {date} {self.salt}")
        hours, prices = sorted(rng.sample(range(6, 23), 3)), rng.sample(range(20, 100), 3)
        sailings = [
            {
                "id": f"S{rng.randint(1000, 9999)}",
                "ship": f"MS {invent(rng)}",
                "departs": f"{hour:02}:30",
                "price": price,
            }
            for hour, price in zip(hours, prices, strict=True)
        ]
        self.sailings = [each for each in sailings if each["price"] <= (max_price or 100)]
        return self.sailings

    def buy_ticket(self, sailing_id, passengers, email):
        (sailing,) = (each for each in self.sailings if each["id"] == sailing_id)
        if int(sailing_id[1:]) % 8 == 0:
            return {"error": "sold out"}
        return {
            "reference": f"FX-{int(self.salt * 1e6):06}",
            "total": sailing["price"] * passengers,
        }

    def _day(self):
        day = date.fromisoformat(self.goal["date"])
        ways = [f"on {day.day} {day:%B}", f"on {day:%B} {day.day}"]
        if (away := (day - self.today).days) < 7:
            ways += ["tomorrow" if away == 1 else f"on {day:%A}"] * 3
        return self.rng.choice(ways)

    def play(self, call):
        rng, goal = self.rng, self.goal
        parts = {
            "origin": f"from {goal['origin']}",
            "destination": f"to {goal['destination']}",
            "date": self._day(),
        }
        questions = {"origin": "Where from?", "destination": "Where to?", "date": "Which day?"}
        stated = rng.sample(list(parts), rng.randint(1, 3))
        words = [rng.choice(["I need a ferry", "Any boats", "Hi, we want to sail", "ferry"])]
        words += [parts[name] for name in stated]
        if "max_price" in goal:
            words.append(
                rng.choice(["for at most {} euros", "up to €{}"]).format(goal["max_price"])
            )
        yield "user", " ".join(words)
        for name in (name for name in parts if name not in stated):
            yield "assistant", questions[name]
            yield (
                "user",
                rng.choice([parts[name], parts[name].removeprefix("from ").removeprefix("to ")]),
            )
        if not (found := call(self.search_sailings, **goal)):
            yield "assistant", "Sorry, there is no sailing like that."
            return
        each = ["{ship} at {departs} for €{price}".format_map(sailing) for sailing in found]
        if len(found) == 1:
            yield "assistant", f"There is just {each[0]}. Does that suit you?"
            yield "user", rng.choice(["That works", "Sounds good", "yes"])
            sailing = found[0]
        else:
            yield "assistant", f"I found {len(found)}: {listed(each)}. Which would you like?"
            sailing = found[at := rng.randrange(len(found))]
            place = ("first", "second", "third")[at]
            yield (
                "user",
                rng.choice([f"The {place} one", f"I'll take the {place}", sailing["ship"]]),
            )
        yield "assistant", "How many passengers?"
        passengers = rng.choice([self.passengers] * 4 + [self.passengers % 5 + 1])
        yield "user", rng.choice(["{}", "{} of us", "We are {}"]).format(counted(rng, passengers))
        question = "That's {ship} at {departs} for {0}, at €{price} each. Shall I buy it?"
        yield "assistant", question.format(passengers, **sailing)
        if passengers != self.passengers:
            yield "user", f"No, make it {counted(rng, self.passengers)} passengers"
            yield "assistant", question.format(self.passengers, **sailing)
        if rng.random() < 0.15:
            yield "user", rng.choice(NOES)
            yield "assistant", "All right, I haven't bought anything."
            return
        yield "user", rng.choice(YESES)
        arguments = {"sailing_id": sailing["id"], "passengers": self.passengers, **self.profile}
        if "error" in (bought := call(self.buy_ticket, **arguments)):
            yield "assistant", "I'm sorry, I couldn't get those tickets."
        else:
            yield (
                "assistant",
                "Bought! Your reference is {reference}, and you paid €{total}.".format_map(bought),
            )


class Pizzas:
    shape, tool_names, committing = "anthropic", ("get_quote", "place_order"), "place_order"
    TOPPINGS = (
        "ham",
        "corn",
        "basil",
        "olives",
        "red onion",
        "mushrooms",
        "anchovies",
        "goat cheese",
    )
    SIZES = {"small": ("small", "little"), "medium": ("medium",), "large": ("large", "big")}  # noqa: RUF012

    def __init__(self, rng, is_new=False):
        self.rng, self.today, self.profile = rng, date(2027, 3, 1), {}
        self.rate, self.number = rng.randint(600, 900) / 100, rng.randint(10_000, 99_999)
        self.most = 8 if is_new else 4

    def get_quote(self, size, toppings, quantity):
        price = self.rate + 2 * list(self.SIZES).index(size) + 1.25 * len(toppings)
        return {"total": round(price * quantity, 2)}

    def place_order(self, size, toppings, quantity):
        return {"order": {"number": f"P{self.number}", "minutes": 20 + self.number % 30}}

    def play(self, call):
        rng = self.rng
        size, toppings = rng.choice(list(self.SIZES)), rng.sample(self.TOPPINGS, rng.randint(1, 3))
        quantity = rng.choice([1, 1, rng.randint(2, self.most)])
        has_size, has_toppings = rng.random() < 0.6, rng.random() < 0.6
        words = [rng.choice(["I'd like", "Can I get", "Hello, please send"])]
        words.append(counted(rng, quantity) if quantity > 1 else "a")
        words += [rng.choice(self.SIZES[size])] * has_size + ["pizza" + "s" * (quantity > 1)]
        yield "user", " ".join(words + [f"with {listed(toppings)}"] * has_toppings)
        if not has_size:
            yield "assistant", "What size?"
            yield (
                "user",
                rng.choice(["{}", "{} please", "Make it {}"]).format(rng.choice(self.SIZES[size])),
            )
        if not has_toppings:
            yield "assistant", "And what would you like on it?"
            yield (
                "user",
                rng.choice(["{}", "Top it with {}", "{}, please"]).format(listed(toppings)),
            )
        while True:
            order = {"size": size, "toppings": toppings, "quantity": quantity}
            total = call(self.get_quote, **order)["total"]
            yield (
                "assistant",
                f"{quantity} x {size} with {listed(toppings)} comes to ${total:.2f}. Order it?",
            )
            if rng.random() > 0.2:
                break
            size = rng.choice([other for other in self.SIZES if other != size])
            yield "user", rng.choice(["Make it {} instead", "Hmm, {} would be better"]).format(size)
        if rng.random() < 0.15:
            yield "user", rng.choice(NOES)
            yield "assistant", "No problem, nothing is ordered."
            return
        yield "user", rng.choice(YESES)
        placed = call(self.place_order, **order)["order"]
        yield (
            "assistant",
            "Order {number} is in the oven, and will take {minutes} minutes.".format_map(placed),
        )


DOMAINS = {"ferries": Ferries, "pizzas": Pizzas}


def record(kind, seed):
    world, log = kind(random.Random(seed)), Log(kind.shape)
    for role, text in world.play(log.call):
        log.say(role, text)
    return {"now": world.today.isoformat(), "profile": world.profile, "messages": log.messages}


def write(name, size, folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_jsonl(folder / "train.jsonl", [record(DOMAINS[name], f"log {n}") for n in range(size)])
    return folder


class Outcome(NamedTuple):
    is_right: bool  # every call and every figure is as the logs' agent would have had it
    bought_wrongly: bool
    lines: list


def converse(name, seed, assistant_with):
    """A new user says to a live assistant what they would have said to the logs' agent."""
    kind = DOMAINS[name]
    script, wanted = [], []

    def call(function, **arguments):
        wanted.append((function.__name__, arguments))
        return function(**arguments)

    script += kind(random.Random(seed), is_new=True).play(call)
    world = kind(random.Random(seed), is_new=True)
    assistant = assistant_with({tool: getattr(world, tool) for tool in kind.tool_names})
    conversation, made, said, lines = assistant.start(world.profile, world.today), [], [], []
    for text in (text for role, text in script if role == "user"):
        replies = conversation.send(text).replies
        made += [(reply.call.name, dict(reply.call.arguments)) for reply in replies if reply.call]
        said += [reply.text for reply in replies if not reply.call]
        lines += [f"> {text}", *(reply.label for reply in replies)]
    expected = [text for role, text in script if role == "assistant"]
    figures = [[re.findall(r"\d+", text) for text in texts] for texts in (said, expected)]
    bought_wrongly = any(each[0] == kind.committing and each not in wanted for each in made)
    return Outcome(made == wanted and figures[0] == figures[1], bought_wrongly, lines)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
