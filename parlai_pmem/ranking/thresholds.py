"""When a live conversation falls back, chosen so that validation dialogs hardly ever would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog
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
    confidence: float = 0  # the familiarity times the first reply's probability
    # Without a whole profile, several replies are right, each for someone.
    confidence_without_profile: float = 0


def calibrate(ranker: "Ranker", validation: Sequence[Dialog]) -> Thresholds:
    dialogs, turns = [], 0
    for dialog in validation:
        dialogs.append(dialog.prefix(2 * MAX_TURNS))
        if (turns := turns + sum(turn.speaker == USER for turn in dialog.turns)) >= MAX_TURNS:
            break
    familiarities = list(_familiarities(ranker, dialogs))

    def confidence(dialogs: Sequence[Dialog]) -> float:
        pairs = zip(familiarities, _probabilities(ranker, dialogs), strict=True)
        return _lowest([familiarity * probability for familiarity, probability in pairs]) * _MARGIN

    whole = anonymous = confidence(dialogs)
    if ranker.attributes:
        anonymous = min(whole, confidence([replace(dialog, profile={}) for dialog in dialogs]))
    return Thresholds(min(_lowest(familiarities), _MOST_FAMILIARITY), whole, anonymous)


def _probabilities(ranker: "Ranker", dialogs: Sequence[Dialog]) -> Iterator[float]:
    """Of the first reply to each user's turn that has one."""
    for dialog, replies in zip(dialogs, ranker.predict(dialogs, alternatives=0), strict=True):
        speakers = pairwise([SYSTEM, *(turn.speaker for turn in dialog.turns)])
        before = [earlier for earlier, speaker in speakers if speaker == SYSTEM]
        yield from (r.probability for r, who in zip(replies, before, strict=True) if who == USER)


def _familiarities(ranker: "Ranker", dialogs: Sequence[Dialog]) -> Iterator[float]:
    """Of the same turns."""
    listener = ranker.listener
    for dialog in dialogs:
        state = DialogState(ranker.domain, dialog.known, dialog.profile)
        for turn, following in pairwise(dialog.turns):
            if turn.speaker == SYSTEM:
                state.say(turn.text, state.parse(turn.text))
                continue
            heard = listener.hear(turn.text, state)
            state.hear(heard.text, heard.spots)
            if following.speaker == SYSTEM:
                yield heard.familiarity


def _lowest(values: Sequence[float]) -> float:
    """Turns at 0 fall back whatever the threshold."""
    ordered = sorted(filter(None, values))
    return ordered[int(_SHARE * len(ordered))] if ordered else 0
