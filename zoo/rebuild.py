"""Trains zoo models afresh: replaces the weights that ship, and records what the cards state.

python zoo/rebuild.py                       the models that ship
python zoo/rebuild.py zoo:pmem/dstc2/model  the models named
python zoo/rebuild.py --all                 every model
"""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from parlai_pmem import InputError, files
from parlai_pmem.model_zoo import recipes
from parlai_pmem.model_zoo.cards import MEASURED, Card, Measured, card_named, cards
from parlai_pmem.model_zoo.store import data_path, path_of

METRICS = ("accuracy", "entity_accuracy", "dialog_accuracy", "slot_f1", "turn_accuracy")


def rebuild(card: Card) -> None:
    with TemporaryDirectory() as scratch:
        model = Path(scratch, "new", "model")
        report, seconds = recipes.train(card, model, data_path())
        if "exact_accuracy" in report:  # a stock teacher's own ignores case and punctuation
            report["accuracy"] = report["exact_accuracy"]
        test = {name: round(100 * report[name], 2) for name in METRICS if name in report}
        measured = Measured(test, round(seconds), model.stat().st_size)
        for file in model.parent.iterdir() if card.shipped else ():
            files.replace(path_of(card).with_name(file.name), file.read_bytes())
    everything = json.loads(MEASURED.read_bytes()) | {card.name: measured._asdict()}
    files.replace(MEASURED, f"{json.dumps(everything, indent=2)}\n".encode())
    print(card.name, measured)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")  # as the cards say
    try:
        named = [card_named(name) for name in given.names]
        for card in named or [card for card in cards().values() if card.shipped or given.all]:
            rebuild(card)
    except InputError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
