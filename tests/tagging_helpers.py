"""A small corpus in which only the system's question tells a head count from a time."""

import json
import random
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from parlai_pmem import Tagger
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.model import seed_everything
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.trainer import Trainer

PAPER_SYSTEMS = ("lstm", "ls", "pre_ls", "mns", "mns_s", "ssdmn")
NUMBERS = ("two", "three", "four", "five", "six")
CITIES = ("Oslo", "San José", "Lima", "Cape Town")


def user(*parts: str | tuple[str, str]) -> dict[str, Any]:
    """A user turn from plain texts and (value, slot) pairs."""
    text, spans = "", []
    for part in parts:
        if isinstance(part, tuple):
            spans.append({"slot": part[1], "start": len(text), "end": len(text) + len(part[0])})
        text += part if isinstance(part, str) else part[0]
    return {"speaker": "user", "text": text, "spans": spans}


def asks(slot: str) -> dict[str, Any]:
    return {"speaker": "system", "text": f"And the {slot}?", "acts": {"request": [slot]}}


def bookings(count: int, seed: int = 0) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    dialogs = []
    for _ in range(count):
        turns = [user("A table in ", (rng.choice(CITIES), "city"), ", please")]
        for slot in rng.sample(["people", "time"], 2):
            turns += [asks(slot), user(rng.choice(["", "Make it "]), (rng.choice(NUMBERS), slot))]
        dialogs.append({"turns": [*turns, user("Thanks!")]})
    return dialogs


def corpus_of(dialogs: list[dict[str, Any]], **others: Any) -> Corpus:
    parsed = parse_dialogs(dialogs)
    return Corpus(lambda split: parsed, **others)


def write_folder(folder: Path) -> Path:
    for seed, (split, count) in enumerate({"train": 60, "valid": 10, "test": 10}.items()):
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, bookings(count, seed))))
    return folder


def preset(name: str) -> dict[str, Any]:
    if name == "default":
        return {}
    path = files("parlai_pmem.opt_presets") / f"ssdmn/paper/{name}.opt"
    options = json.loads(path.read_text())
    return {key: value for key, value in options.items() if hasattr(TaggerConfig, key)}


def train(corpus: Corpus, epochs: int, device: str = "cpu", **options: Any) -> Tagger:
    seed_everything(0)
    tagger = Tagger.untrained(corpus, TaggerConfig(**options)).to(device)
    Trainer(tagger).learn(list(corpus.dialogs("train")) * epochs, flush=True)
    return tagger


@cache
def trained(name: str = "default") -> Tagger:
    faster = {"learningrate": 0.01, "dialogs_per_update": 4}
    return train(corpus_of(bookings(60)), 4, **preset(name) | faster)


def values(spans: Any) -> list[tuple[str, str]]:
    return [(span.text, span.slot) for span in spans]
