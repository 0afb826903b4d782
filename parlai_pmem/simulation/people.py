"""People's sentences for a simulated user's turns that hold no values, drawn from SGD by act."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from parlai_pmem.dialogs.readers.sgd_acts import ActedTurn, read_user_turns
from parlai_pmem.errors import InputError
from parlai_pmem.text.tokens import has_letters, split

Sentences = Mapping[str, Sequence[str]]  # by the user's intent

# An intent -> all of a turn's acts, and one act of the system's turn that it answers.
# SGD's users who decline a confirmation also correct a value, so their no to "Shall I book it?"
# stands in.
_ACTS = {
    "accept": [({"select"}, "offer")],
    "refuse": [({"request_alts"}, "offer"), ({"negate_intent"}, "offer_intent")],
    "agree": [({"affirm"}, "confirm")],
    "disagree": [({"negate"}, "confirm"), ({"negate_intent"}, "offer_intent")],
    "bye": [({"goodbye"}, "notify_success"), ({"goodbye", "thank_you"}, "notify_success")],
}


def read_sentences(folder: Path) -> Sentences:
    """Of the test split. Repeats are kept, so that a common sentence is drawn as often as said."""
    turns = read_user_turns(folder, "test")
    common = _common_words(turns)
    usable = [t for t in turns if not t.has_values and common.issuperset(_words(t.text))]
    sentences = {
        intent: [
            turn.text
            for turn in usable
            if any(turn.acts == acts and asked in turn.answers for acts, asked in kinds)
        ]
        for intent, kinds in _ACTS.items()
    }
    if lacking := [intent for intent, found in sentences.items() if not found]:
        raise InputError(
            f"{folder}: its test dialogs have no sentence for {', '.join(lacking)}; "
            "delete it to download it again"
        )
    return sentences


def _common_words(turns: Sequence[ActedTurn]) -> set[str]:
    """Those said in at least half of the domains, which are thus about no one's subject."""
    domains: dict[str, set[str]] = defaultdict(set)
    for turn in turns:
        for word in _words(turn.text):
            domains[word].add(turn.service.partition("_")[0])  # Hotels_1 and Hotels_2 are one
    total = len(set().union(*domains.values()))
    return {word for word, its in domains.items() if 2 * len(its) >= total}


def _words(text: str) -> list[str]:
    return list(filter(has_letters, split(text)))
