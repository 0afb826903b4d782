"""Keeps what few users said, such as a name or a card number, out of a model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from parlai_pmem.dialogs.events import USER, Dialog
from parlai_pmem.replies.templates import Template
from parlai_pmem.text.tokens import split
from parlai_pmem.values.gazetteer import Gazetteer


def common_words(dialogs: Iterable[Dialog], min_dialogs: int) -> set[str]:
    words_of = cache(split)
    counts: Counter[str] = Counter()
    for dialog in dialogs:
        counts.update({word for turn in dialog.turns for word in words_of(turn.text)})
    return {word for word, count in counts.items() if count >= min_dialogs}


def rare_values(
    dialogs: Iterable[Dialog], values: Gazetteer, min_dialogs: int, candidates: Iterable[str]
) -> set[int]:
    """The keys that neither the knowledge base, nor a candidate, nor enough dialogs have."""
    unlisted = set(values.unlisted_keys)
    if not unlisted:
        return unlisted

    @cache
    def keys_in(text: str) -> set[int]:
        return {key for mention in values.find(text)[1] for key in mention.keys}

    counts: Counter[int] = Counter()
    for dialog in dialogs:
        counts.update({key for turn in dialog.turns for key in keys_in(turn.text)})
    approved = {key for text in candidates for key in keys_in(text)}
    return {key for key in unlisted - approved if counts[key] < min_dialogs}


def sayable(
    dialogs: Sequence[Dialog], uses: Iterable[tuple[Template, Dialog]], min_dialogs: int
) -> list[Template]:
    """The templates that are common, or else have no rare word and repeat no user."""
    sources: dict[Template, list[Dialog]] = defaultdict(list)
    for template, dialog in dict.fromkeys(uses):
        sources[template].append(dialog)
    if all(len(found_in) >= min_dialogs for found_in in sources.values()):
        return list(sources)

    counts: Counter[str] = Counter()
    grams_of = cache(_grams)
    for dialog in dialogs:
        counts.update({gram for turn in dialog.turns for gram in grams_of(turn.text)})

    def is_personal(template: Template, dialog: Dialog) -> bool:
        own = [*(t.text for t in dialog.turns if t.speaker == USER), *dialog.profile.values()]
        heard = {gram for text in own for gram in grams_of(text)}
        return any(
            counts[gram] < min_dialogs
            and (" " not in gram or gram in heard or gram.replace(" ", "").isdigit())
            for part in template.parts
            for gram in grams_of(part)
        )

    return [
        template
        for template, found_in in sources.items()
        if len(found_in) >= min_dialogs or not any(is_personal(template, d) for d in found_in)
    ]


def _grams(text: str) -> set[str]:
    """Words, and pairs and triples of them: "Rose Green" is a name, though both are common."""
    words = [word for word in split(text) if word[0].isalnum()]
    pairs = [" ".join(pair) for pair in pairwise(words)]
    return {*words, *pairs, *(f"{a} {b}" for a, b in zip(pairs, words[2:], strict=False))}
