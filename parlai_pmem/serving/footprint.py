"""How many bytes a conversation holds, estimated from above.

Every limit at once would allow gigabytes, so the server keeps the sum of these within a budget.
`benchmarks/server_load.py --long-turns N` compares the budget with what a process really takes.
"""

from collections.abc import Iterable

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.dialogs.events import USER, Profile, Turn
from parlai_pmem.grounding.state import MAX_UNASKED_RESULTS
from parlai_pmem.tagging.tokens import tokenize

_CONVERSATION = 8000
_TURN = 700
_CHARACTER = 16  # as typed, as corrected, and as features
_VALUE = 400  # a span or a profile's attribute, and the dialog's note of it
_ITEM = 100
# When a builder's look-up brings new items, the conversation gets tables of its own for them.
_OWN_TABLES = 300_000
_OWN_ITEM = 5000


def at_start(assistant: Assistant, profile: Profile) -> int:
    items = MAX_UNASKED_RESULTS if assistant.ranker.domain.searches_unasked else 0
    values = sum(_VALUE + _CHARACTER * len(name + value) for name, value in profile.items())
    return _CONVERSATION + _ITEM * items + values


def of_turns(assistant: Assistant, turns: Iterable[Turn]) -> int:
    size = 0
    for turn in turns:
        size += _TURN + _CHARACTER * len(turn.text) + _VALUE * len(turn.spans)
        size += _ITEM * len(turn.results)
        if assistant.look_up and turn.results:
            size += _OWN_TABLES + _OWN_ITEM * len(turn.results)
        if assistant.tagger and turn.speaker == USER:
            size += len(tokenize(turn.text).texts) * _token(assistant.tagger.config.hidden_size)
    return size


def _token(hidden_size: int) -> int:
    """A float32 vector and an int64 in the tagger's memory, and the gaps left as it grows."""
    return 2 * (4 * hidden_size + 8)
