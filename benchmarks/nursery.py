"""A generated domain that nothing was tuned to, and whose every dimension can be scaled.

    python benchmarks/nursery.py DIR --items 1000000

Customers of a plant nursery ask for a kind of plant in a town, hear offers, and ask about care.
"""

import argparse
import csv
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

KINDS = ("fern", "cactus", "climbing rose", "fig tree", "bamboo")
LIGHT = ("full sun", "half shade", "deep shade")
HELD_OUT = 100  # dialogs to validate on, and as many to test on
_SYLLABLES = [first + second for first in "bcdfghjklmnprstvwxyz" for second in "aeiou"]


class Size(NamedTuple):
    dialogs: int = 1000
    questions: int = 4  # about care, in a dialog: two turns each
    templates: int = 50  # answers to such questions
    profile_values: int = 10  # of the customer's club
    items: int = 1000
    results: int = 10  # of a look-up. With more items, there are more towns.

    @property
    def towns(self) -> int:
        return self.items // (len(KINDS) * self.results)


def made_up(number: int, syllables: int) -> str:
    """A word for each number. Neighbouring numbers get unlike words."""
    number = (number + 1) * 7_654_321
    return "".join(_SYLLABLES[number // 100**at % 100] for at in range(syllables)).title()


def item(number: int, size: Size) -> dict[str, str]:
    group, draw = number // size.results, hash((number, 0))
    return {
        "plant": f"{made_up(number, 4)} {made_up(number % 37, 2)}",
        "kind": KINDS[group % len(KINDS)],
        "town": made_up(group // len(KINDS), 3) + "ton",
        "light": LIGHT[draw % 3],
        "price": f"{5 + draw % 9001 / 100:.2f}",
        "height": str(10 + draw % 389),
        "code": f"N-{number:07}",
        "page": f"https://nursery.example/{made_up(number, 5).lower()}",
    }


def dialog(rng: random.Random, size: Size) -> dict[str, Any]:
    club = made_up(rng.randrange(size.profile_values), 2)
    profile = {"club": club, "likes": rng.choice(["bargains", "giants"])}
    first = rng.randrange(size.towns * len(KINDS)) * size.results
    found = [item(first + at, size) for at in range(size.results)]
    return {"profile": profile, "turns": list(_turns(rng, size, profile, found))}


def _turns(
    rng: random.Random, size: Size, profile: dict[str, str], found: list[dict[str, str]]
) -> Iterator[dict[str, Any]]:
    def user(*texts: str, **values: str) -> dict[str, Any]:
        text = rng.choice(texts).format_map(values)
        places = {slot: text.index(value) for slot, value in values.items()}
        spans = [{"slot": s, "start": at, "end": at + len(values[s])} for s, at in places.items()]
        return {"speaker": "user", "text": text, "spans": spans}

    def system(text: str, **fields: Any) -> dict[str, Any]:
        return {"speaker": "system", "text": text, **fields}

    kind, town = found[0]["kind"], found[0]["town"]
    yield user("I'm after a {kind}", "Got any {kind}?", "One {kind}, please", kind=kind)
    yield system("Where will you collect it?", acts={"request": ["town"]})
    yield user("{town}", "In {town}.", "{town} is nearest", town=town)
    yield system(f"api_call {kind} {town}", results=[each["plant"] for each in found])
    sign, column = (1, "price") if profile["likes"] == "bargains" else (-1, "height")
    offers = sorted(found, key=lambda each: sign * float(each[column]))[: rng.randint(1, 3)]
    for offer in offers:
        yield system("{plant} stands {height} cm tall, and costs {price}.".format_map(offer))
        if offer is not offers[-1]:
            yield user("Not that one", "What else have you got?")
    for topic in (made_up(rng.randrange(size.templates), 3) for _ in range(size.questions)):
        yield user(f"What about {topic}?", f"Tell me of {topic}", f"Is {topic} a worry?")
        yield system(f"Treat {topic} with {topic[::-1].lower()} in spring.")
    yield user("I'll have it", "Keep it for me, thanks")
    yield system(f"{offers[-1]['plant']} is kept for you. Quote {offers[-1]['code']}.")


def write(folder: Path, size: Size) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "kb.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(item(0, size))
        writer.writerows(item(number, size).values() for number in range(size.items))
    for split, count in {"train": size.dialogs, "valid": HELD_OUT, "test": HELD_OUT}.items():
        rng = random.Random(split)
        lines = (json.dumps(dialog(rng, size)) + "\n" for _ in range(count))
        (folder / f"{split}.jsonl").write_text("".join(lines))
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in Size._field_defaults.items():
        parser.add_argument("--" + name.replace("_", "-"), type=int, default=default)
    options = vars(parser.parse_args())
    write(options.pop("folder"), Size(**options))
