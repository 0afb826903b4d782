"""How many bytes a conversation holds, estimated from above.

Every limit at once would allow gigabytes, so the server keeps the sum of these within a budget.
`benchmarks/server_load.py --long-turns N` compares the budget with what a process really takes.
"""

from collections.abc import Iterable

from parlai_pmem.assistant.assistant import Assistant
from parlai_pmem.dialogs.events import Profile, Turn, UserTurn
from parlai_pmem.text.tokens import tokenize
from parlai_pmem.tracking.state import MAX_IMPLIED_RESULTS

_CONVERSATION = 8000
_TURN = 700
_CHARACTER = 16  # as typed, as corrected, and as features
_VALUE = 400  # a span or a profile's attribute, and the dialog's note of it
_ITEM = 100
_FIELD = 500  # of a tool's result: as it came, as a cell, and as a value that can be found


def at_start(assistant: Assistant, profile: Profile) -> int:
    items = MAX_IMPLIED_RESULTS if assistant.ranker.domain.searching.is_implied else 0
    values = sum(_VALUE + _CHARACTER * len(name + value) for name, value in profile.items())
    return _CONVERSATION + _ITEM * items + values


def of_turns(assistant: Assistant, turns: Iterable[Turn]) -> int:
    taggers = filter(None, (assistant.ranker.tagger, assistant.tagger))
    token = sum(_token(tagger.config.hidden_size) for tagger in taggers)
    interpreter = assistant.ranker.interpreter
    vector, size = _VALUE + 4 * interpreter.encoder.width if interpreter else 0, 0
    for turn in turns:
        size += _TURN + _CHARACTER * len(turn.text)
        if isinstance(turn, UserTurn):
            size += (
                vector
                + _VALUE * len(turn.spans)
                + (token and token * len(tokenize(turn.text).texts))
            )
        elif turn.result:
            records = [
                turn.result.fields,
                *(e for e in turn.result.items if not isinstance(e, str)),
            ]
            size += _ITEM * len(turn.result.items)
            size += sum(
                _FIELD + _CHARACTER * len(str(v)) for each in records for v in each.values()
            )
    return size


def of_event(text: str, answer: str) -> int:
    """In a store in memory, which has the turns once as such and once in the answer."""
    return _TURN + 2 * (len(text.encode()) + len(answer.encode()))


def _token(hidden_size: int) -> int:
    """A float32 vector and an int64 in the tagger's memory, and the gaps left as it grows."""
    return 2 * (4 * hidden_size + 8)
