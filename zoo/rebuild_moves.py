"""Trains parlai_pmem/moves/head.safetensors, in about two minutes.

    python zoo/rebuild_moves.py

It learns from our own phrases, and from the training splits of SGD and CLINC150.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import safetensors.torch
import torch
from parlai.core.params import ParlaiParser

from parlai_pmem.dialogs.readers.sgd_acts import ActedTurn, read_user_turns
from parlai_pmem.encoders.checkpoint import DEFAULT
from parlai_pmem.encoders.sentences import SentenceEncoder
from parlai_pmem.model import seed_everything
from parlai_pmem.moves.head import SHIPPED, MoveHead
from parlai_pmem.moves.phrases import Example, examples
from parlai_pmem.plugin.teachers import sources
from parlai_pmem.plugin.teachers.download import ensure
from parlai_pmem.plugin.teachers.task_corpus import task_corpus
from parlai_pmem.text import moves

EPOCHS, PAIRS, MOST = 8, 150, 600  # the last is of one move, from one corpus
SGD_MOVES = {
    frozenset(acts.split()): move
    for acts, move in {
        "affirm": moves.YES,
        "select": moves.YES,
        "affirm_intent": moves.YES,
        "negate": moves.NO,
        "negate_intent": moves.NO,
        "request_alts": moves.ANOTHER,
        "request": moves.QUESTION,
        "affirm request": moves.QUESTION,
        "negate inform": moves.CORRECTION,
        "thank_you": moves.THANKS,
        "goodbye thank_you": moves.GOODBYE,
        "inform": moves.OTHER,
        "inform_intent": moves.OTHER,
        "inform inform_intent": moves.OTHER,
    }.items()
}
CLINC_MOVES = {
    "yes": moves.YES,
    "no": moves.NO,
    "maybe": moves.DOUBT,
    "repeat": moves.REPEAT,
    "cancel": moves.NEVER_MIND,
    "thank you": moves.THANKS,
    "goodbye": moves.GOODBYE,
    "greeting": moves.HELLO,
    "what can i ask you": moves.HELP,
}


def from_sgd(turns: Iterable[ActedTurn]) -> Iterator[Example]:
    for turn in turns:
        move = SGD_MOVES.get(turn.acts)
        if move and not (move in moves.BARE and turn.has_values):
            yield turn.text, move


def from_clinc() -> Iterator[Example]:

    for dialog in task_corpus("response_ranking:clinc150").dialogs("train"):
        question, intent = (turn.text for turn in dialog.turns)
        yield question, CLINC_MOVES.get(intent, moves.OTHER)


def sampled(public: Iterable[Example]) -> list[Example]:
    by_move: dict[str, list[Example]] = defaultdict(list)
    for example in dict.fromkeys(public):
        by_move[example[1]].append(example)
    return [each for own in by_move.values() for each in random.sample(own, min(len(own), MOST))]


def main() -> None:
    seed_everything(0)
    datapath = ParlaiParser().parse_args([]).get("datapath")
    folder = ensure(Path(datapath, "people", "sgd-calls"), sources.SGD_CALLS)
    public = sampled(from_sgd(read_user_turns(folder, "train"))) + sampled(from_clinc())
    own = examples(PAIRS) + examples(0)
    head = MoveHead.fitted(
        SentenceEncoder.named(DEFAULT), own + public, EPOCHS, torch.device("cpu")
    )
    weights = {name: weight.half() for name, weight in head.state_dict().items()}
    safetensors.torch.save_file(weights, str(SHIPPED))


if __name__ == "__main__":
    main()
