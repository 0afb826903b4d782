"""Two seeded domains, unlike the demo and each other. `python tests/domains.py NAME SIZE DIR`.

Films: look-ups, profiles with gaps, people who both direct and act, names copied from the user,
and genres that only the test split has. Coaches: chat logs without look-ups, profiles or spans,
two towns in one request, and dates that no list holds.
"""

import csv
import json
import random
import sys
from itertools import permutations, product
from pathlib import Path


def invent(rng, syllables=3):
    parts = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(syllables))
    return "".join(parts).title()


def as_typed(rng, text):
    return rng.choice([text, text, text, text.lower(), text.upper()])


class Films:
    GENRES = ("Western", "Science Fiction", "Comedy", "Film Noir", "Musical", "Thriller")
    NEW_GENRES = ("Martial Arts", "Biopic")
    LANGUAGES = ("English", "French", "Korean", "Brazilian Portuguese")

    def __init__(self, rng):
        self.people = [f"{invent(rng, 2)} {invent(rng)}" for _ in range(12)]
        self.items = []
        for genre, language in product(self.GENRES + self.NEW_GENRES, self.LANGUAGES):
            minutes, scores = rng.sample(range(70, 190), 10), rng.sample(range(40, 99), 10)
            for at in range(10):
                self.items.append({
                    "title": f"{rng.choice(['The', 'Return to', 'A Night in'])} {invent(rng, 4)}",
                    "genre": genre,
                    "language": language,
                    "minutes": str(minutes[at]),
                    "score": str(scores[at] / 10),
                    "certificate": rng.choice(["U", "PG", "R18"]) if at else "U",
                    "director": rng.choice(self.people),
                    "star": rng.choice(self.people),
                    "trailer": f"https://films.example/t/{invent(rng, 4).lower()}",
                })  # fmt: skip

    def dialog(self, rng, split):
        profile = {"viewer": rng.choice(["busy", "critic"]), "age": rng.choice(["child", "adult"])}
        if profile["age"] == "adult" and rng.random() < 0.3:
            del profile["age"]
        genre = rng.choice(self.GENRES + (() if split == "train" else self.NEW_GENRES))
        language = rng.choice(self.LANGUAGES)
        turns = []

        def user(*texts):
            turns.append({"speaker": "user", "text": rng.choice(texts)})

        def system(text, **fields):
            turns.append({"speaker": "system", "text": text, **fields})

        system("Welcome to the Picture House. What do you feel like watching?")
        g, lang = as_typed(rng, genre), as_typed(rng, language)
        if rng.random() < 0.5:
            user(f"Any {g} in {lang}?", f"{lang}-language {g}, please", f"({g}; {lang})")
        else:
            other = rng.choice([each for each in self.GENRES if each != genre])
            user(f"Some {g}!", f"{g}, not {other}.", f"No {other} please, I want {g}.")
            system("In which language?")
            user(lang, f"In {lang}.")
        found = [i for i in self.items if (i["genre"], i["language"]) == (genre, language)]
        # Training sees only the first six of each group.
        found = rng.sample(found[:6], 6) if split == "train" else rng.sample(found, 10)
        system(f"api_call {genre} {language}", results=[item["title"] for item in found])
        if profile.get("age") == "child":
            found = [item for item in found if item["certificate"] != "R18"]
        busy = profile["viewer"] == "busy"
        found.sort(key=lambda item: int(item["minutes"]) if busy else -float(item["score"]))
        for item in found:
            offer = "{title} runs for {minutes} minutes." if busy else "{title} scored {score}/10."
            system(offer.format_map(item))
            if rng.random() < 0.3:
                question, answer = rng.choice([
                    ("Who made it?", "It was directed by {director}."),
                    ("Who is in it?", "It stars {star}."),
                    ("Can I see a trailer?", "The trailer of {title} is at {trailer}"),
                ])  # fmt: skip
                user(question)
                system(answer.format_map(item))
            if item is found[-1] or rng.random() < 0.45:
                break
            user("Seen it.", "Nope, next one", "Hmm, what else is on?")
        user("Great, one ticket.", "I'll go for that", "Yes!")
        system("Under which name?")
        name = " ".join(invent(rng) for _ in range(rng.randint(1, 2)))
        user(name, f"It's {name}.", f"My name is {name}, thanks")
        system(f"Thank you, {name}: your ticket for {item['title']} is at the desk.")
        return {"profile": profile, "turns": turns}


class Coaches:
    TOWNS = ("Leeds", "York", "Milton Keynes", "St. Albans", "Bath", "King's Lynn", "Ely")
    MONTHS = ("January", "March", "April", "June", "July", "October", "December")

    def __init__(self, rng):
        routes = [route for route in permutations(self.TOWNS, 2) for _ in range(4)]
        fares = rng.sample(range(500, 6000), len(routes))
        self.items = [
            {
                "service": f"{invent(rng)} Express",
                "origin": origin,
                "destination": destination,
                "fare": f"£{fare / 100:.2f}",
                "bay": f"{rng.randint(1, 9):03}",
            }
            for (origin, destination), fare in zip(routes, fares, strict=True)
        ]

    def dialog(self, rng, split):
        towns = self.TOWNS[:-1] if split == "train" else self.TOWNS
        origin, destination = rng.sample(towns, 2)
        date = f"{rng.randint(1, 28)} {rng.choice(self.MONTHS)}"
        messages = [{"role": "system", "content": "You sell coach tickets."}]

        def say(role, *texts):
            messages.append({"role": role, "content": rng.choice(texts)})

        a, b = as_typed(rng, origin), as_typed(rng, destination)
        if rng.random() < 0.6:
            say("user", f"coach from {a} to {b}", f"I need to get to {b} from {a}.")
        else:
            say("user", f"I'm going to {b}", f"ticket to {b} pls")
            say("assistant", "Where from?")
            say("user", a, f"from {a}")
        say("assistant", f"{origin} to {destination}. On what date?")
        say("user", date, f"on {date} please", f"{date} if possible")
        route = [i for i in self.items if (i["origin"], i["destination"]) == (origin, destination)]
        for item in sorted(route, key=lambda item: float(item["fare"][1:])):
            say("assistant", "The {service} costs {fare}. Shall I book it?".format_map(item))
            if rng.random() < 0.55:
                say("user", "ok", "go ahead", "yes book it")
                say("assistant", f"Booked: {item['service']} on {date}, from bay {item['bay']}.")
                break
            say("user", "no", "too early for me", "a different one?")
        else:
            say("assistant", "There are no other coaches that day.")
        return {"messages": messages}


DOMAINS = {"films": Films, "coaches": Coaches}


def write(name, size, folder, held_out=200):
    rng = random.Random(name)
    domain = DOMAINS[name](rng)
    folder.mkdir(parents=True, exist_ok=True)
    write_kb(folder / "kb.csv", domain.items)
    for split, count in {"test": held_out, "valid": held_out, "train": size}.items():
        write_jsonl(folder / f"{split}.jsonl", [domain.dialog(rng, split) for _ in range(count)])
    return folder


def write_kb(path, items):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(items[0]))
        writer.writeheader()
        writer.writerows(items)
    return path


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
