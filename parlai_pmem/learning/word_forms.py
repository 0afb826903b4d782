"""Learns the affixes that users attach to values, from spans, calls and replies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from parlai_pmem.dialogs.events import Call, Say
from parlai_pmem.learning.alignment import Label, Labelled
from parlai_pmem.text.tokens import has_letters, phrase
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.affixes import affixes_around, learn_affixes
from parlai_pmem.values.dialog_values import as_values

_ENOUGH_DIALOGS = 500
_SHORTEST = 3  # letters. A shorter value is within many words by chance.


def with_affixes(domain: Domain, logs: Sequence[Labelled]) -> Domain:
    """Also labels the arguments that users said with an affix."""
    sample = logs[:: max(1, len(logs) // _ENOUGH_DIALOGS)]
    finder = _Finder(domain, logs)
    prefixes, suffixes = learn_affixes(
        (log.dialog.turns[at].text, start, end)
        for log in sample
        for at, start, end in {each[:3] for each in (*log.labels, *finder.stated_later(log))}
    )
    if not prefixes and not suffixes:
        return domain
    for log in logs if domain.tools else ():
        for label in finder.stated_later(log):
            text = log.dialog.turns[label.at].text
            prefix, suffix = affixes_around(text, label.start, label.end)
            is_known = prefix in ("", *prefixes) and suffix in ("", *suffixes)
            if label.slot and (prefix or suffix) and is_known and not log.has(*label[:3]):
                log.labels.append(label)
    return replace(domain, prefixes=prefixes, suffixes=suffixes)


class _Finder:
    def __init__(self, domain: Domain, logs: Sequence[Labelled]) -> None:
        self.domain, self.find = domain, cache(domain.gazetteer.find)
        calls = (call for log in logs for call in log.dialog.calls)
        self.passed = set(map(phrase, {v for call in calls for _, v in self._arguments(call)}))

    def stated_later(self, log: Labelled) -> Iterator[Label]:
        """Where users' words hold a value that the system goes on to use. A call's has a slot."""
        stated: dict[str, str] = {}
        for at, turn in reversed(list(enumerate(log.dialog.turns))):
            if isinstance(turn, Call):
                stated |= {value: slot for slot, value in self._arguments(turn)}
            elif isinstance(turn, Say):
                for each in self.find(turn.text)[1]:
                    stated.setdefault(turn.text[each.start : each.end], "")
            else:
                for value in sorted(stated, key=len, reverse=True):
                    if place := self._place(turn.text, value):
                        yield Label(at, *place, stated[value], value)

    def _place(self, text: str, value: str) -> tuple[int, int] | None:
        start = _folded(text).find(_folded(value))
        if start < 0 or len(value) < _SHORTEST or not has_letters(value):
            return None
        prefix, suffix = affixes_around(text, start, end := start + len(value))
        whole = prefix + phrase(value) + suffix  # "Indian" is no form of India, if both are values
        is_another = (prefix or suffix) and (
            whole in self.passed or self.domain.gazetteer.keys(whole)
        )
        return None if is_another else (start, end)

    def _arguments(self, call: Call) -> Iterator[tuple[str, str]]:
        for parameter in self.domain.tools[call.name].parameters:
            for value in as_values(call.arguments.get(parameter.name)):
                yield parameter.slot, value


@lru_cache(maxsize=1 << 12)
def _folded(text: str) -> str:
    """Without case or accents, and with each character in its place."""
    return text.lower() if text.isascii() else "".join(phrase(each)[:1] or " " for each in text)
