"""Reads Sim-M (Shah et al., 2018): movie-ticket dialogs whose spans count tokens."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.events import Dialog, Say, Turn
from parlai_pmem.dialogs.readers.slot_data import group_acts, reading_json, turn_from_tokens

FILES: dict[Split, str] = {"train": "train.json", "valid": "dev.json", "test": "test.json"}


def read_sim_m(folder: Path) -> Corpus:
    def read(split: Split) -> list[Dialog]:
        path = folder / FILES[split]
        with reading_json(path) as records:
            return [
                Dialog(tuple(_turns(raw)), id=raw["dialogue_id"], place=str(path))
                for raw in records
            ]

    return Corpus(read)


def _turns(raw: dict[str, Any]) -> Iterator[Turn]:
    for exchange in raw["turns"]:
        if "system_utterance" in exchange:
            acts = ((act["type"], act.get("slot")) for act in exchange.get("system_acts", ()))
            yield Say(exchange["system_utterance"]["text"], acts=group_acts(acts))
        user = exchange["user_utterance"]
        chunks = ((span["slot"], span["start"], span["exclusive_end"]) for span in user["slots"])
        yield turn_from_tokens(user["tokens"], chunks)
