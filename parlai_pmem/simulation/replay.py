"""Plays a recorded user's turns to a live model, for domains that have no simulated user."""

import random
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Turn
from parlai_pmem.simulation.typos import with_typos
from parlai_pmem.tracking.replay import Reader

_ATTEMPTS = 3  # at a turn that falls back


class Replay(NamedTuple):
    turns: int
    fallbacks: int
    is_same: bool  # every reply is the recorded one
    last_item_is_right: bool | None  # None if the recorded system named none


def replay(
    assistant: Assistant, dialog: Dialog, typos: float, rng: random.Random
) -> tuple[Replay, list[tuple[str, list[str]]]]:
    """The user can't adapt: after a reply that differs, their next turn may make no sense."""
    known = assistant.ranker.attributes
    conversation = assistant.start(
        {k: v for k, v in dialog.profile.items() if k.lower() in known}, dialog.now
    )
    runs = groupby(dialog.turns, lambda turn: turn.speaker)
    texts = [" ".join(turn.text for turn in run) for speaker, run in runs if speaker == USER]
    if dialog.turns and dialog.turns[0].speaker == SYSTEM:
        texts.insert(0, "")
    if texts and dialog.turns[-1].speaker == USER:
        texts.pop()  # nothing answered it
    exchanges, fallbacks = [], 0
    for text in texts:
        for _ in range(_ATTEMPTS if typos else 1):
            answer = conversation.send(typed := with_typos(text, typos, rng))
            exchanges.append((typed, [reply.label for reply in answer.replies]))
            fallbacks += answer.fell_back
            if not answer.fell_back:
                break
    recorded, live = (_responses(each.turns) for each in (dialog, conversation.dialog))
    reader = assistant.ranker.policy.featurizer.reader
    item = _last_item(recorded, reader)
    is_right = _last_item(live, reader) == item if item else None
    return Replay(len(exchanges), fallbacks, recorded == live, is_right), exchanges


def _responses(turns: Iterable[Turn]) -> list[str]:
    return [turn.text for turn in turns if turn.speaker == SYSTEM]


def _last_item(responses: list[str], reader: Reader) -> int:
    return next(filter(None, (reader.guess(text).item for text in reversed(responses))), 0)
