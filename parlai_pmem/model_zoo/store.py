"""Where a zoo model's file is: in the package, read in place, or in ParlAI's data path."""

import os
from importlib.util import find_spec
from pathlib import Path

from parlai_pmem.errors import InputError
from parlai_pmem.model_zoo import recipes
from parlai_pmem.model_zoo.cards import FOLDER, PREFIX, Card, card_named


def card_of(model: str | Path) -> Card | None:
    """None for an ordinary path."""
    name = Path(model).as_posix()
    return card_named(name) if name.startswith(PREFIX) else None


def locate(model: str | Path, datapath: str | None = None) -> Path:
    """The file that a path or a zoo name stands for. A recipe is trained on its first use."""
    if not (card := card_of(model)):
        return Path(model)
    path = path_of(card, datapath)
    if not card.shipped and not path.exists():
        recipes.build(card, path, data_path(datapath))
    return path


def path_of(card: Card, datapath: str | None = None) -> Path:
    root = FOLDER if card.shipped else data_path(datapath) / "models"
    return root / card.folder / "model"


def data_path(given: str | None = None) -> Path:
    """As ParlAI chooses it, but without the wait for its import."""
    if chosen := given or os.environ.get("PARLAI_DATAPATH"):
        return Path(chosen)
    parlai = find_spec("parlai")
    assert parlai and parlai.origin
    return Path(parlai.origin).resolve().parents[1] / "data"


def refuse_to_write(model: str | Path) -> None:
    """By its name, or by the path in the package that ParlAI has resolved the name to."""
    if (path := Path(model).resolve()).is_relative_to(FOLDER):
        model = PREFIX + path.relative_to(FOLDER).as_posix()
    if card := card_of(model):
        raise InputError(
            f"{card.name}: a zoo model isn't written over; name a file of your own, "
            f"and start its training with --init-model {card.name}"
        )
