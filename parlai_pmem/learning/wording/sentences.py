"""Takes templates apart into sentences and words, and puts sentences together."""

import re
from collections.abc import Iterator, Sequence

from parlai_pmem.replies.templates import Template
from parlai_pmem.text.tokens import split
from parlai_pmem.tracking.free_wording import VALUE

START = "^"
_INTERJECTION = re.compile(r"^\w+(?: \w+)?, (?=[A-Z][a-z])")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.) |(?<=[\u3002\uff01\uff1f])(?=.)")


def words_of(template: Template) -> list[str]:
    return [START, *[word for part in template.parts for word in (VALUE, *split(part))][1:]]


def fixed_text(template: Template) -> str:
    return " ".join(template.parts)


def sentences_of(template: Template) -> Iterator[Template]:
    placeholders = iter(template.placeholders)
    for sentence in _SENTENCE_END.split(" ".join("\0".join(template.parts).split())):
        parts = sentence.split("\0")
        yield Template(tuple(parts), tuple(next(placeholders) for _ in parts[1:]))


def without_interjection(sentence: Template) -> Template:
    """As in "Ah, We open at nine", where the sentence begins anew."""
    return sentence._replace(parts=(_INTERJECTION.sub("", sentence.parts[0]), *sentence.parts[1:]))


def joined(sentences: Sequence[Template]) -> Template:
    texts = ("\0".join(each.parts) for each in sentences)
    text = " ".join(each[:1].upper() + each[1:] for each in texts)
    placeholders = tuple(p for each in sentences for p in each.placeholders)
    return Template(tuple(text.split("\0")), placeholders)
