"""What a language attaches to a value, such as a case ending or an article, learnt from logs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import regex

from parlai_pmem.caching import cached_by_word
from parlai_pmem.text.tokens import SPACED_LETTER, Place, Tokens, phrase, tokenize

_LONGEST = 6  # letters
_SHORTEST_STEM = 2
_SHARE = 0.1  # of the values said. Fewer are slips, or a language that seldom inflects.
_REPEATED = 3  # times, for an affix that only one value has
_BEFORE = regex.compile(rf"(?V1r)(?:{SPACED_LETTER})+")
_AFTER = regex.compile(rf"(?V1)['\u2019]?((?:{SPACED_LETTER})+)")
_LETTER = regex.compile(rf"(?V1){SPACED_LETTER}")


class Affixes:
    def __init__(self, prefixes: Sequence[str] = (), suffixes: Sequence[str] = ()) -> None:
        self.prefixes, self.suffixes = prefixes, suffixes
        self._edges = cached_by_word(self._find_edges)

    def __bool__(self) -> bool:
        return bool(self.prefixes or self.suffixes)

    def stems(self, word: str) -> Iterator[Place]:
        """Where its stem may be, the longest first. The whole word isn't among them."""
        starts, ends = self._edges(word)
        places = [(s, e) for s in (0, *starts) for e in (len(word), *ends)][1:]
        for start, end in sorted(places, key=lambda place: place[0] - place[1]):
            if end - start >= _SHORTEST_STEM:
                yield start, end

    def tokenize(self, text: str) -> Tokens:
        """Cuts off whatever may be an affix. A span can still cover all the pieces of a word."""
        whole = tokenize(text)
        if not self:
            return whole
        cut = Tokens([], [], [])
        for word, at in zip(whole.texts, whole.starts, strict=True):
            starts, ends = self._edges(word)
            for start, end in pairwise([0, *sorted({*starts, *ends}), len(word)]):
                cut.texts.append(word[start:end])
                cut.starts.append(at + start)
                cut.ends.append(at + end)
        return cut

    def _find_edges(self, word: str) -> tuple[list[int], list[int]]:
        """Where known prefixes end, and where known suffixes start."""
        letters = [match.start() for match in _LETTER.finditer(word)]
        heads = letters[1 : 1 - _SHORTEST_STEM][:_LONGEST]
        tails = letters[_SHORTEST_STEM:][-_LONGEST:]
        return (
            [at for at in heads if phrase(word[:at]) in self.prefixes],
            [at for at in tails if phrase(word[at:]) in self.suffixes],
        )


def affixes_around(text: str, start: int, end: int) -> tuple[str, str]:
    """The letters on each side that are of one word with a stretch, an apostrophe aside."""
    before = _LETTER.match(text, start) and _BEFORE.match(text, 0, start)
    after = _BEFORE.match(text, 0, end) and _AFTER.match(text, end)
    return phrase(before[0]) if before else "", phrase(after[1]) if after else ""


def learn_affixes(values: Iterable[tuple[str, int, int]]) -> tuple[list[str], list[str]]:
    """The prefixes and the suffixes, from each value's text, start and end."""
    cases = [(affixes_around(text, start, end), text[start:end]) for text, start, end in values]

    def usual(side: int) -> list[str]:
        own = [(around[side], v) for around, v in cases if 0 < len(around[side]) <= _LONGEST]
        times = Counter(affix for affix, _ in own)
        stems = Counter(affix for affix, _ in {(affix, phrase(value)) for affix, value in own})
        kept = sorted(each for each in times if stems[each] > 1 or times[each] >= _REPEATED)
        is_common = sum(times[each] for each in kept) >= _SHARE * len(cases)
        return kept if is_common and len({phrase(value) for _, value in own}) > 1 else []

    return usual(0), usual(1)
