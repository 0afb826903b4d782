"""Reads Restaurants-8k (Coope et al., 2020): single turns, with the slots just asked for."""

from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog, Say, Span, Turn, UserTurn
from parlai_pmem.dialogs.readers.slot_data import reading_json

MOST_HALVINGS = 8


def read_restaurants8k(folder: Path, halvings: int = 0) -> Corpus:
    """Trains on `train_{halvings}.json`, whose every tenth example validates instead."""

    def read(split: Split) -> list[Dialog]:
        path = folder / ("test.json" if split == "test" else f"train_{halvings}.json")
        with reading_json(path) as records:
            return [
                Dialog(_turns(raw), id=f"{path.stem}-{number}", place=str(path))
                for number, raw in enumerate(records)
                if split == "test" or (number % 10 == 0) == (split == "valid")
            ]

    return Corpus(read)


def _turns(raw: dict[str, Any]) -> tuple[Turn, ...]:
    # The release leaves out whatever is empty or zero.
    spans = tuple(
        Span(label["slot"], label["valueSpan"].get("startIndex", 0), label["valueSpan"]["endIndex"])
        for label in raw.get("labels", ())
    )
    user = UserTurn(raw["userInput"].get("text", ""), spans)
    if requested := raw.get("context", {}).get("requestedSlots"):
        return Say("", acts={"request": tuple(requested)}), user
    return (user,)
