"""Tells logs that people worded anew from those that repeat a script."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from parlai_pmem.dialogs.events import Dialog, Say, UserTurn
from parlai_pmem.learning.unlisted import echo_words
from parlai_pmem.text.tokens import split
from parlai_pmem.values.gazetteer import Gazetteer

LEAST_TURNS = 200  # fewer can't tell, and the builder can read them all
_DIALOGS, _TURNS = 2000, 1000  # a larger sample repeats itself more
_GENERATED, _SCRIPTED, _SCRIPTED_SAMPLE = 0.97, 0.85, 0.6  # of turns, in a wording that recurs
_NAME_OR_FIGURE = re.compile(r"(?<![.?!] )(?<!^)\b[A-Z]\w*|\S*\d\S*")


def is_worded_freely(dialogs: Sequence[Dialog], values: Gazetteer) -> bool:
    """Logs with acts or candidates say themselves what their replies are."""
    rng = random.Random(0)
    sample = rng.sample(dialogs, min(len(dialogs), _DIALOGS))
    said = [turn for dialog in sample for turn in dialog.turns if isinstance(turn, Say)]
    if len(said) < LEAST_TURNS or 2 * sum(bool(t.acts or t.candidates) for t in said) > len(said):
        return False
    # Only a draft from free wording checks what people said of a spreadsheet, so few slips will do.
    is_unchecked = (
        values.kb.rows
        and not any(t.is_look_up for t in said)
        and not any(d.results for d in sample)
    )
    if not is_unchecked and _recurring([turn.text for turn in said]) >= _SCRIPTED:
        return False
    frames = list(_frames(sample, values))
    few = rng.sample(frames, min(len(frames), _TURNS))
    if is_unchecked and _recurring(frames) < _GENERATED:
        return True
    return _recurring(frames) < _SCRIPTED and _recurring(few) < _SCRIPTED_SAMPLE


def _recurring(texts: Sequence[str]) -> float:
    return sum(count for count in Counter(texts).values() if count > 1) / max(len(texts), 1)


def _frames(dialogs: Sequence[Dialog], values: Gazetteer) -> Iterator[str]:
    """Each reply without all that may be a value."""
    echoes = echo_words(dialogs)

    @cache
    def words_of(text: str) -> list[str]:
        for mention in reversed(values.find(text)[1]):
            text = text[: mention.start] + "0" + text[mention.end :]
        return [w for w in split(_NAME_OR_FIGURE.sub("", text)) if w.isalpha() and w not in echoes]

    for dialog in dialogs:
        returned: set[str] = set()
        for turn in dialog.turns:
            if isinstance(turn, Say) and not turn.is_look_up:
                yield " ".join(word for word in words_of(turn.text) if word not in returned)
            if not isinstance(turn, UserTurn) and turn.result:
                items = (*turn.result.items, turn.result.fields)
                cells = (c for i in items for c in ([i] if isinstance(i, str) else i.values()))
                texts = (split(str(cell)) for cell in cells)
                returned.update(word for text in texts if len(text) < 4 for word in text)
