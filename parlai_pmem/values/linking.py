"""Links a value from outside to the one that training knew it as, where that is certain."""

from collections.abc import Collection

from rapidfuzz.distance import OSA

from parlai_pmem.text import english
from parlai_pmem.text.tokens import phrase
from parlai_pmem.values.quantities import normal

_ANSWERS = {"true", "false"}
_LONG_WORD = 6  # letters, from which one slip makes no other word


def link(value: str, known: Collection[str]) -> str | None:
    """ "Wheelchair user" is "wheelchair", and of "none" and "many", "yes" is "many"."""
    meant, normals = normal(value), {each: normal(each) for each in known}
    if same := [each for each in known if normals[each] == meant]:
        return same[0]
    others = [each for each in known if normals[each] not in _ANSWERS]
    if meant in _ANSWERS:
        is_opposite = meant == "true" and len(others) == 1 and "false" in normals.values()
        return others[0] if is_opposite and len(known) == 2 else None
    words = phrase(value)
    near = [each for each in others if _is_like(words, phrase(each))]
    return near[0] if len(near) == 1 else None


def _is_like(words: str, known: str) -> bool:
    is_typo = len(known) >= _LONG_WORD and known.isalpha() and words[0:1] == known[0]
    rest = f" {words} ".replace(f" {known} ", " ").split()
    is_within = f" {known} " in f" {words} " and english.BESIDE_VALUE.issuperset(rest)
    return is_within or (is_typo and OSA.distance(words, known) == 1)
