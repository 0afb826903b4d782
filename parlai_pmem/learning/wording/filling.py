"""Gives each gap of a freely worded turn its source.

No other turn has the same words, so the evidence is the word on either side: after "found" stands
the count, and before "people" the party's size, whichever else happens to equal it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from parlai_pmem.learning.induction import Use
from parlai_pmem.replies.styles import SPOKEN_STYLES
from parlai_pmem.replies.templates import (
    ARGUMENT,
    COUNT,
    ITEM,
    RESULT,
    STATED,
    UNSOURCED,
    Placeholder,
    Template,
)
from parlai_pmem.text import english
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.free_wording import offers_item
from parlai_pmem.tracking.gaps import parts_around
from parlai_pmem.values.quantities import normal

_LIKELY, _CLEARLY = 0.3, 0.25  # a source's share beside a word, and its lead over the next
_SHORT = 2  # characters of a value that may match by chance
_PRECEDENCE = (STATED, ITEM, RESULT, COUNT, ARGUMENT)  # among equals, the later wins


def fill(uses: Sequence[Use]) -> None:
    seen: Counter[str] = Counter()
    explained: Counter[tuple[str, str]] = Counter()
    for use in uses:
        for at in range(len(use.gapped.gaps)):
            seen.update(words := beside(use, at))
            names = {each.short_name for each in _sources(use, at)}
            explained.update((word, name) for word in words for name in names)
    for use in uses:
        for at in range(len(use.gapped.gaps)):
            shares = {
                each: [explained[w, each.short_name] / (seen[w] + 1) for w in beside(use, at)]
                for each in _sources(use, at)
            }
            _fill(use, at, shares)
        use.template = template_of(use, use.filled)


def template_of(use: Use, filled: dict[int, Placeholder]) -> Template:
    parts = parts_around(use.turn.text, (use.gapped.gaps[at] for at in filled))
    return Template(parts, tuple(filled.values()))


def _fill(use: Use, at: int, shares: dict[Placeholder, list[float]]) -> None:
    gap, spoken = use.gapped.gaps[at], use.spoken(at)
    if normal(spoken) in ("true", "false") or english.points(use.turn.text, gap.start, gap.end):
        return
    if len(normal(spoken)) <= _SHORT:
        shares = {each: own for each, own in shares.items() if max(own) >= _LIKELY}
    if not shares:
        use.filled[at] = Placeholder(UNSOURCED)
        return
    is_offer = offers_item(use.gapped, use.moment.state)

    def merit(each: Placeholder) -> tuple[float, bool, int]:
        return sum(shares[each]), is_offer and each.source == ITEM, _PRECEDENCE.index(each.source)

    best = max(shares, key=merit)
    rivals = (sum(own) for each, own in shares.items() if each.short_name != best.short_name)
    use.is_doubtful |= sum(shares[best]) - max(rivals, default=-1) < _CLEARLY
    is_verbatim = best.source == ITEM and gap.options[best].value == spoken
    style = SPOKEN_STYLES.get(gap.quantity.kind, "") if gap.quantity and not is_verbatim else ""
    use.filled[at] = best._replace(style=style)


def _sources(use: Use, at: int) -> Iterator[Placeholder]:
    return (each for each in use.gapped.gaps[at].options if use.explains(each, at))


def beside(use: Use, at: int) -> tuple[str, str]:
    gaps, text = use.gapped.gaps, use.turn.text
    before = text[gaps[at - 1].end if at else 0 : gaps[at].start]
    after = text[gaps[at].end : gaps[at + 1].start if gaps[at + 1 :] else None]
    return "".join(split(before)[-1:]) + " _", "_ " + "".join(split(after)[:1])
