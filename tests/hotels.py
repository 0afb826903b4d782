"""Generated logs of a hotel desk, whose guests have three ways to say yes and three to say no."""

import json
import random

CITIES = ("Turin", "Ghent", "Porto")
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
YESES, NOES = ("Yes.", "Yes, please.", "Book it."), ("No.", "No, thanks.", "Not that one.")
HOTELS = [
    {"name": f"{first} {second}", "city": city, "price": 60 + 7 * at + number}
    for number, (city, second) in enumerate(zip(CITIES, ("Lodge", "Court", "Inn"), strict=True))
    for at, first in enumerate(("Alder", "Birch", "Cedar", "Hazel", "Larch", "Rowan"))
]
WISH = "A room in Porto on Friday for two people"
BOOKED = "Your room is booked."


def book(hotel, day, people):
    return {"status": "confirmed"}


def write(folder, *, with_tool, dialogs=200):
    """Without the tool, a plain reply says that the room is booked."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["name,city,price", *(",".join(map(str, each.values())) for each in HOTELS)]
    (folder / "kb.csv").write_text("\n".join(rows))
    for split, count in {"train": dialogs, "valid": 30, "test": 30}.items():
        rng = random.Random(split)
        lines = (json.dumps({"turns": list(_turns(rng, with_tool))}) for _ in range(count))
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    return folder


def _turns(rng, with_tool):
    def user(*texts):
        return {"speaker": "user", "text": rng.choice(texts)}

    def system(text, **fields):
        return {"speaker": "system", "text": text, **fields}

    city, day, people = rng.choice(CITIES), rng.choice(DAYS), rng.choice(list(COUNTS))
    if rng.random() < 0.5:
        yield user(f"A room in {city} on {day} for {people} people")
    else:
        yield user(f"I need a room on {day} for {people} people")
        yield system("In which city?")
        yield user(city, f"In {city}, please.")
    found = [each for each in HOTELS if each["city"] == city]
    yield system(f"api_call {city}", results=[each["name"] for each in found])
    offers = found[: rng.choice((1, 1, 2, 2, 3, 4))]
    for hotel in offers:
        yield system(f"How about {hotel['name']} on {day} for {people}? Shall I book it?")
        yield user(*(YESES if hotel is offers[-1] else NOES))
    if with_tool:
        arguments = {"hotel": hotel["name"], "day": day, "people": COUNTS[people]}
        call = {"name": "book", "arguments": arguments}
        yield {"speaker": "system", "call": call, "results": book(**arguments)}
    yield system(BOOKED)
    if rng.random() < 0.4:
        yield user("How much is it?", "What does it cost?")
        yield system(f"{hotel['name']} is {hotel['price']} euros a night.")
    if rng.random() < 0.3:
        yield user("When can I check in?", "What time is check-in?")
        yield system("You can check in from two in the afternoon.")
    yield user("Thanks, bye.", "Goodbye.")
    yield system("Enjoy your stay.")
