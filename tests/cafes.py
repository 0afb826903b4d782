"""Generated chats about cafés, with no labels and no calls, in which hardly a turn recurs.

The agents misspell names, reformat phone numbers, count in words and answer two things at once.
"""

import csv
import json
import random
import re
from itertools import product

from num2words import num2words

FOODS = ("Greek", "Korean", "Polish", "Cuban", "Persian", "Welsh", "Danish")
UNSERVED = ("Peruvian", "Maltese", "Tibetan", "Basque", "Kenyan", "Finnish", "Samoan", "Tunisian")
AREAS, PRICES = ("north", "south", "east", "west"), ("cheap", "moderate", "expensive")
_rng = random.Random(0)
CAFES = [
    {
        "name": f"{first} {second}",
        "food": _rng.choices(FOODS, (9, 5, 4, 3, 2, 1, 1))[0],
        "area": _rng.choice(AREAS),
        "price": _rng.choice(PRICES),
        "phone": f"01632 {960100 + 7 * at}",
        "address": f"{3 + at} {_rng.choice(('Quay', 'Mill', 'Abbey', 'Forge'))} Street",
        "terrace": _rng.choice(("yes", "no")),
    }
    for at, (first, second) in enumerate(
        product(
            "Amber Copper Velvet Crooked Silent Little Painted Drowsy Merry Hidden".split(),
            "Kettle Lantern Heron Spoon Orchard Barrel".split(),
        )
    )
]
_OPENING = "(Sure. |Okay. |Alright, |Great! |Of course. |Let me see. |Well, |||)"
_QUESTIONS = {
    "phone": "(their phone number|the phone number|a number to ring them on|the telephone number)",
    "address": "(their address|the address|the street address)",
}
_ANSWERS = {
    "phone": "(their phone number is|the number is|you can (call|reach|ring) them (on|at)) {phone}",
    "address": "(their address is|(it is|they are|it's) (located |situated |)at|you'll find it at) "
    "{address}",
}


def matching(wish):
    return [cafe for cafe in CAFES if wish.items() <= cafe.items()]


def write(folder, dialogs=300, *, with_kb=True):
    folder.mkdir(parents=True, exist_ok=True)
    if with_kb:
        with (folder / "kb.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, CAFES[0])
            table.writeheader()
            table.writerows(CAFES)
    for split, count in {"train": dialogs, "valid": 30, "test": 30}.items():
        chats = (_Chat(random.Random(f"{split} {number}")) for number in range(count))
        lines = (json.dumps({"messages": list(chat.messages())}) for chat in chats)
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    return folder


class _Chat:
    def __init__(self, rng):
        self.rng = rng

    def messages(self):
        rng = self.rng
        values = {"food": rng.choice(FOODS * 2 + UNSERVED[:4] + (rng.choice(UNSERVED),))}
        values |= {"area": rng.choice(AREAS), "price": rng.choice(PRICES)}
        wish = dict(rng.sample(list(values.items()), rng.choice((1, 2, 2, 3))))
        yield self.user(
            "(I'm looking for|I want|Can you find me|We'd like|Hi, I need|Is there) a "
            f"{'{price} ' * ('price' in wish)}(cafe|place|restaurant)"
            + " (serving|that serves|with) {food} food" * ("food" in wish)
            + " in the {area}( of town|)" * ("area" in wish)
            + "(.|, please.|)",
            **wish,
        )
        while not (found := matching(wish)):
            yield self.agent(
                "(I'm sorry, |Sorry, |Unfortunately |I am afraid )(there (are|is) no"
                "|I (found|have) no|I can't find any) ({food} |matching |such )"
                "(places|cafes|restaurants)( here| in town| listed|). "
                "(Would you like|Do you want|Care) to try "
                "(something else|another kind of food|a different cuisine)?",
                food=wish.get("food", "suitable"),
            )
            wish["food"] = rng.choice(FOODS)
            yield self.user(
                "(How about|What about|Then try|OK, let's have) {food}( food|)?", **wish
            )
        if len(found) > 3 and "area" not in wish:
            yield self.agent(
                _OPENING + "(there are|I (have|found|see)) {count} (places|cafes|options)"
                "( like that| that match| for you|). (Which|What) (area|part of town) "
                "(do you prefer|would you like|suits you)?",
                count=rng.choice((len(found), num2words(len(found)))),
            )
            wish["area"] = rng.choice(found)["area"]
            yield self.user("(The|In the|Somewhere in the) {area}(, please|).", **wish)
        cafe = matching(wish)[0]
        yield self.agent(
            _OPENING + "({name} is a (nice|good|popular|lovely) {food} (place|cafe)|I (recommend|"
            "suggest) {name}, which serves {food} food|how about {name}? It serves {food} food) "
            "in the {area}( of town| part of town|).",
            **cafe | {"name": self.misspelt(cafe["name"])},
        )
        yield from self.details(cafe)
        if rng.random() < 0.2:
            yield from self.details(other := rng.choice(CAFES), f" (of|for) {other['name']}")
        yield self.user("(Thanks|Thank you|Great, thanks|That's all, thanks)(, bye|, goodbye|).")
        yield self.agent(
            "(You're welcome|My pleasure|Glad to help|Thank you for calling)(.|!) "
            "(Enjoy your (meal|visit|day)|Have a (nice|good|great) (day|evening)|Goodbye)(.|!)"
        )

    def details(self, cafe, whose=""):
        asked = self.rng.sample(list(_QUESTIONS), self.rng.choice((1, 1, 2)))
        wanted = " and ".join(_QUESTIONS[each] for each in asked)
        yield self.user(f"(What is|Can I have|Could you give me|May I get) {wanted}{whose}?")
        phone = self.rng.choice((r"\1 \2\3", r"\1 \2\3", r"(\1) \2-\3", r"\1\2\3"))
        yield self.agent(
            _OPENING + " and ".join(_ANSWERS[each] for each in asked) + "(.|.|!)",
            **cafe | {"phone": re.sub(r"(\d+) (\d{3})(\d+)", phone, cafe["phone"])},
        )
        if self.rng.random() < 0.25:
            yield self.user("(Do they have|Is there|Has it got) a terrace?")
            yield self.agent(
                "Yes, (they do|they have a terrace|there is a (nice |)terrace)."
                if cafe["terrace"] == "yes"
                else "(No|Sorry), (they don't|they don't have a terrace|there is no terrace)."
            )

    def misspelt(self, text, chance=0.15):
        at = self.rng.randrange(1, len(text) - 2)
        return text[:at] + text[at + 1 :] if self.rng.random() < chance else text

    def user(self, pattern, **values):
        return {"role": "user", "content": self.worded(pattern).format(**values)}

    def agent(self, pattern, **values):
        text = re.sub(r"(^|[.!?] )[a-z]", lambda m: m[0].upper(), self.worded(pattern))
        words = [w if "{" in w or len(w) < 5 else self.misspelt(w, 0.03) for w in text.split()]
        return {"role": "assistant", "content": " ".join(words).format(**values)}

    def worded(self, pattern):
        """With one choice from each (a|b)."""
        while "(" in pattern:
            pattern = re.sub(r"\(([^()]*)\)", lambda m: self.rng.choice(m[1].split("|")), pattern)
        return pattern


def searches():
    """A wish for each mix of values, in words that the logs don't have."""
    for food, area, price in product(("", *FOODS, "Mongolian"), ("", *AREAS), ("", *PRICES)):
        if wish := {k: v for k, v in {"food": food, "area": area, "price": price}.items() if v}:
            words = f"find me a {price} place" + f" with {food} food" * bool(food)
            yield wish, " ".join((words + f" in the {area}" * bool(area)).split())


def is_true(text, wish):
    """Of a reply to that wish: each count, denial and café in it."""
    found = matching(wish)
    named = [cafe for cafe in CAFES if cafe["name"] in text]
    spoken = {value for value in (*FOODS, *AREAS, *PRICES) if re.search(rf"\b{value}\b", text)}
    return (
        all(int(figure) == len(found) for figure in re.findall(r"\b\d+\b", text))
        and not (found and re.search(r"\b(no|nothing|can't find)\b", text))
        and all(cafe in found and spoken <= set(cafe.values()) for cafe in named)
    )


def details():
    """For each café and detail, a question that names it, and the answer's value."""
    for at, cafe in enumerate(CAFES):
        phone = ("What's the phone number for {}?", "number of {} please")[at % 2]
        address = ("I need the address of {}", "What is {}'s address?")[at % 2]
        yield phone.format(cafe["name"]), "phone", cafe
        yield address.format(cafe["name"].lower()), "address", cafe
