"""How like the training dialogs a live user's turn is, by its words and values alone."""

from collections.abc import Sequence
from itertools import pairwise

from parlai_pmem.text.tokens import has_letters, tokenize, word_of
from parlai_pmem.tracking.heard import Finding, Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.gazetteer import NAME
from parlai_pmem.values.lexicon import Lexicon, is_word


def familiarity(heard: Heard, state: DialogState, lexicon: Lexicon) -> float:
    """From 0 to 1, for a model without an encoder. `state` has taken the turn in."""
    if has_unknown_value(heard, state, lexicon):
        return 0
    if is_plain(heard, state) or any(is_telling(f, heard.text, state) for f in heard.findings):
        return 1
    pattern = list(heard.words)
    for each in reversed(heard.findings):
        pattern[each.first : each.stop] = [lexicon.placeholders[state.values.slot_of(each.keys[0])]]
    return lexicon.familiarity(pattern) / (1 + _may_change_a_belief(pattern, state, lexicon))


def has_unknown_value(heard: Heard, state: DialogState, lexicon: Lexicon) -> bool:
    return heard.has_stray_value or _names_unknown_item(heard, state, lexicon)


def is_plain(heard: Heard, state: DialogState) -> bool:
    """A limit, two values for one slot, "any", or a yes to a call."""
    is_any = any(not belief.keys for belief in heard.beliefs)
    return bool(heard.limits or heard.contested or is_any or state.agreed)


def is_telling(finding: Finding, text: str, state: DialogState) -> bool:
    """A worded value that we know. Gibberish such as "x7s" may hold a rating or a size."""
    start, end, values = finding.start, finding.end, state.values
    is_known = any(
        values.gazetteer.is_in_kb(key)
        or (key < values.first_key and (finding.is_ruled_out or state.domain.tools))
        or any(key in values.cells(item) for item in state.listed)
        for key in finding.keys
    )
    around = text[start - 1 : start] + text[end : end + 1]
    return is_known and has_letters(text[start:end]) and not any(map(str.isalnum, around))


def _names_unknown_item(heard: Heard, state: DialogState, lexicon: Lexicon) -> bool:
    """To pass over the name in "the number of Zinnia Lodge" would give another item's."""
    if heard.items or not state.focus:
        return False
    name, typed = lexicon.placeholders[NAME], tokenize(heard.text).texts
    capitalized = {word_of(each) for each in typed[1:] if each.istitle()}
    in_values = {at for each in heard.findings for at in range(each.first, each.stop)}
    return any(
        word in capitalized or lexicon.followers(before) == {name}
        for at, (before, word) in enumerate(pairwise(heard.words), 1)
        if word.isalpha() and word not in lexicon and at not in in_values
        if is_word(before) and (before, name) in lexicon.pairs
    )


def _may_change_a_belief(pattern: Sequence[str], state: DialogState, lexicon: Lexicon) -> bool:
    """To pass over the city in "make it Atlantis" would leave the earlier one standing."""
    slots = (slot for slot, _, _ in state.domain.searching.filters if slot in state.beliefs)
    beliefs = [lexicon.placeholders[slot] for slot in slots]
    return any(
        (before, belief) in lexicon.pairs
        for before, word in pairwise(pattern)
        if word.isalpha() and word not in lexicon and is_word(before)
        for belief in beliefs
    )
