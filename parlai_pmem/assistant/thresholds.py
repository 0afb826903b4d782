"""When a live conversation falls back, chosen so that validation dialogs hardly ever would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from parlai_pmem.assistant.familiarity import familiarity
from parlai_pmem.assistant.reading import tagged
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog
from parlai_pmem.ranking.examples import Examples
from parlai_pmem.ranking.policy import Policy
from parlai_pmem.tagging.tagger import Tagger
from parlai_pmem.tracking.replay import replay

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


def calibrate(policy: Policy, tagger: Tagger | None, validation: Sequence[Dialog]) -> Thresholds:
    dialogs, turns = [], 0
    for dialog in validation:
        dialogs.append(dialog.prefix(2 * MAX_TURNS))
        if (turns := turns + sum(turn.speaker == USER for turn in dialog.turns)) >= MAX_TURNS:
            break
    dialogs = tagged(dialogs, policy.featurizer, tagger)
    familiarities = list(_familiarities(policy, dialogs))

    def confidence(dialogs: Sequence[Dialog]) -> float:
        pairs = zip(familiarities, _probabilities(policy, dialogs), strict=True)
        return _lowest([known * probability for known, probability in pairs]) * _MARGIN

    whole = anonymous = confidence(dialogs)
    if policy.featurizer.attributes:
        anonymous = min(whole, confidence([replace(dialog, profile={}) for dialog in dialogs]))
    return Thresholds(min(_lowest(familiarities), _MOST_FAMILIARITY), whole, anonymous)


def _probabilities(policy: Policy, dialogs: Sequence[Dialog]) -> Iterator[float]:
    """Of the first reply to each user's turn that has one."""
    examples = [Examples.of(policy.featurizer, dialog, with_states=True) for dialog in dialogs]
    chosen = (each for ranking in policy.rank_dialogs(examples) for each in ranking.choices())
    for dialog in dialogs:
        for earlier, speaker in pairwise([SYSTEM, *(turn.speaker for turn in dialog.turns)]):
            choices = next(chosen) if speaker == SYSTEM else []
            if (earlier, speaker) == (USER, SYSTEM):
                yield choices[0].probability if choices else 0


def _familiarities(policy: Policy, dialogs: Sequence[Dialog]) -> Iterator[float]:
    """Of the same turns. With an encoder, `in_scope` decides instead."""
    featurizer = policy.featurizer
    for dialog in dialogs:
        for moment, following in pairwise(replay(featurizer.reader, dialog)):
            if moment.heard and following.action:
                heard, state = moment.heard, following.state
                yield 1 if heard.meaning else familiarity(heard, state, featurizer.lexicon)


def _lowest(values: Sequence[float]) -> float:
    """Turns at 0 fall back whatever the threshold."""
    ordered = sorted(filter(None, values))
    return ordered[int(_SHARE * len(ordered))] if ordered else 0
