"""When a live conversation falls back, chosen so that validation dialogs hardly ever would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from parlai_pmem.dialogs.dialog import SYSTEM, USER, Dialog
from parlai_pmem.grounding.state import DialogState

if TYPE_CHECKING:
    from parlai_pmem.ranking.ranker import Ranker

MAX_TURNS = 1000  # of the users', in the dialogs that are read
_SHARE = 0.002  # of the validation turns, which may be below a threshold
# Generated dialogs are all familiar and all but certain, and real users' are not.
_MOST_FAMILIARITY = 0.5
_MARGIN = 0.5


class Thresholds(NamedTuple):
    familiarity: float = 0
    probability: float = 0
    # Without a whole profile, several replies are right, each for someone.
    probability_without_profile: float = 0


def calibrate(ranker: "Ranker", validation: Sequence[Dialog]) -> Thresholds:
    dialogs, turns = [], 0
    for dialog in validation:
        dialogs.append(dialog.prefix(2 * MAX_TURNS))
        if (turns := turns + sum(turn.speaker == USER for turn in dialog.turns)) >= MAX_TURNS:
            break
    whole = anonymous = _lowest(list(_probabilities(ranker, dialogs)))
    if ranker.attributes:
        strangers = [replace(dialog, profile={}) for dialog in dialogs]
        anonymous = min(whole, _lowest(list(_probabilities(ranker, strangers))))
    familiarity = _lowest([share for share in _familiarities(ranker, dialogs) if share])
    return Thresholds(min(familiarity, _MOST_FAMILIARITY), whole * _MARGIN, anonymous * _MARGIN)


def _probabilities(ranker: "Ranker", dialogs: Sequence[Dialog]) -> Iterator[float]:
    """Of the first reply to each of the users' turns."""
    for dialog, replies in zip(dialogs, ranker.predict(dialogs, alternatives=0), strict=True):
        speakers = pairwise([SYSTEM, *(turn.speaker for turn in dialog.turns)])
        before = [earlier for earlier, speaker in speakers if speaker == SYSTEM]
        yield from (r.probability for r, who in zip(replies, before, strict=True) if who == USER)


def _familiarities(ranker: "Ranker", dialogs: Sequence[Dialog]) -> Iterator[float]:
    listener = ranker.listener
    for dialog in dialogs:
        state = DialogState(ranker.domain, dialog.known, dialog.profile)
        for turn in dialog.turns:
            if turn.speaker == USER:
                heard = listener.hear(turn.text, state.asked)
                yield listener.familiarity(heard, state.hear(heard.text), state)
            else:
                state.say(turn.text, state.parse(turn.text))


def _lowest(values: Sequence[float]) -> float:
    return sorted(values)[int(_SHARE * len(values))] if values else 0
