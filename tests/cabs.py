"""A small assistant that books cabs, and tools that note each booking in a file."""

import json
import random

from parlai.scripts.train_model import TrainModel

TOWNS = ("Ely", "Rye", "Deal", "Hove")
TOOLS = """
import pathlib, time

here = pathlib.Path(__file__).parent

def get_fare(town, seats):
    return {"fare": 10 * seats}

def book(town, seats, idempotency_key):
    with (here / "bookings").open("a") as file:
        print(idempotency_key, file=file)
    while (here / "hang").exists():
        time.sleep(0.01)
    return {"code": "K7"}
"""


def dialog(rng, question):
    town, seats = rng.choice(TOWNS), rng.randint(1, 6)
    trip, fare, code = {"town": town, "seats": seats}, rng.randint(20, 90), rng.randint(100, 999)
    turns = [
        {"speaker": "user", "text": f"A cab to {town} for {seats}"},
        {"call": {"name": "get_fare", "arguments": trip}, "results": {"fare": fare}},
        {"text": f"To {town} for {seats} is £{fare}. {question}"},
        {"speaker": "user", "text": "Yes"},
        {"call": {"name": "book", "arguments": trip}, "results": {"code": f"C{code}"}},
        {"text": f"Booked. Your code is C{code}."},
    ]
    if rng.random() < 0.2:
        turns[3:] = [{"speaker": "user", "text": "No"}, {"text": "OK."}]
    return {"turns": [{"speaker": "system"} | turn for turn in turns]}


def train(folder, question="Shall I book it?"):
    """Returns the model's path."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    lines = (json.dumps(dialog(rng, question)) for _ in range(80))
    (folder / "train.jsonl").write_text("\n".join(lines))
    flags = (
        "-m pmem -t response_ranking -tstep 150 --tagger-turns 3000 --encoder none --refit false"
    )
    TrainModel.main(*f"{flags} --dialogs {folder} -mf {folder}/model --datapath {folder}".split())
    return folder / "model"
