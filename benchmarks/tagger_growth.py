"""How the tagger's time grows with its data."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import torch
from measuring import Row
from parlai.scripts.train_model import TrainLoop, setup_args
from tagger_runs import timed

SIZES = ((128, 8), (1280, 8), (128, 80))  # dialogs, and user turns in each
HEADINGS = ("Dialogs", "User turns in each", "An epoch, s", "Tagging, s")
SLOTS = ("name", "place", "item", "day", "code")
REPEATS = 3  # the least time counts


def generate(dialogs: int, turns: int) -> list[dict[str, Any]]:
    """Made-up words, a few of them common. Every other answer has a value that is new."""
    rng = random.Random(0)

    def word() -> str:
        return "".join(rng.choices(ascii_lowercase, k=rng.randint(2, 8)))

    words = [word() for _ in range(2000)]

    def phrase() -> str:
        ranks = (int(len(words) ** rng.random()) for _ in range(rng.randint(1, 9)))
        return " ".join(words[rank - 1] for rank in ranks)

    def exchange(number: int) -> list[dict[str, Any]]:
        slot, before, value = rng.choice(SLOTS), phrase() + " ", word().title()
        span = {"slot": slot, "start": len(before), "end": len(before + value)}
        answer = {"text": f"{before}{value} {phrase()}", "spans": [span]}
        return [
            {"speaker": "system", "text": phrase(), "acts": {"request": [slot]}},
            {"speaker": "user", **({"text": before + phrase()} if number % 2 else answer)},
        ]

    return [
        {"turns": [turn for number in range(turns) for turn in exchange(number)]}
        for _ in range(dialogs)
    ]


def seconds(dialogs: int, turns: int) -> tuple[float, float]:
    """Of an epoch in ParlAI's training loop, and of tagging the same dialogs."""
    data = generate(dialogs, turns)
    with tempfile.TemporaryDirectory() as folder:
        for split, part in ("train", data), ("valid", data[:1]), ("test", data[:1]):
            Path(folder, f"{split}.jsonl").write_text("\n".join(map(json.dumps, part)))
        flags = ["-m", "ssdmn", "-t", "slot_tagging", "--dialogs", folder, "-mf", f"{folder}/model"]
        loop = TrainLoop(setup_args().parse_args([*flags, "-vp", "1"]))
        steps = range(dialogs * turns // loop.opt["batchsize"])
        works = lambda: [loop.world.parley() for _ in steps], lambda: loop.agent.core.predict(data)
        training, tagging = (min(timed(work)[1] for _ in range(REPEATS)) for work in works)
    return training, tagging


def table() -> Iterator[Row]:
    torch.set_num_threads(1)
    times = [seconds(*size) for size in SIZES]
    for size, row in zip(SIZES, times, strict=True):
        costs = (f"{now:.2f} ({now / base:.1f})" for now, base in zip(row, times[0], strict=True))
        yield dict(zip(HEADINGS, (*size, *costs), strict=True))
