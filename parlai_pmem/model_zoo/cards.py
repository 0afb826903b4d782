"""What the zoo says of each model: `zoo/cards.yaml`, joined with `zoo/measured.json`."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import yaml

from parlai_pmem.errors import InputError

PREFIX = "zoo:"
FOLDER = Path(str(files("parlai_pmem.zoo"))).resolve()
MEASURED = FOLDER / "measured.json"


class Measured(NamedTuple):
    test: dict[str, float]  # percentages
    cpu_seconds: int  # of the whole training command, on one thread
    bytes: int


@dataclass(frozen=True)
class Card:
    folder: str  # as pmem/demo
    task: str
    data: str
    licence: str
    limits: str
    download: str = ""
    shipped: bool = False

    @property
    def name(self) -> str:
        return f"{PREFIX}{self.folder}/model"

    @property
    def kind(self) -> str:
        return self.folder.partition("/")[0]

    @property
    def flags(self) -> list[str]:
        """Of `parlai train_model`."""
        is_small = self.shipped and self.kind == "pmem"  # the package mustn't carry the encoder
        return ["-m", self.kind, "-t", self.task, *["--hold-encoder", "false"] * is_small]

    @cached_property
    def measured(self) -> Measured:
        return Measured(**json.loads(MEASURED.read_bytes())[self.name])

    @property
    def training_time(self) -> str:
        return f"about {self.measured.cpu_seconds} s on one CPU core"


@cache
def cards() -> dict[str, Card]:
    written = yaml.safe_load((FOLDER / "cards.yaml").read_bytes())
    found = []
    for corpus in written["corpora"]:
        for folder, task in corpus.pop("models").items():
            limits = f"{written['limits'][folder.partition('/')[0]]} {corpus['limits']}"
            found.append(Card(folder, task, **corpus | {"limits": limits}))
    return {card.name: card for card in found}


def card_named(name: str) -> Card:
    if name not in cards():
        choices = ", ".join(card.folder for card in cards().values())
        raise InputError(f"{name}: isn't in the zoo; use {PREFIX}NAME/model, with one of {choices}")
    return cards()[name]
