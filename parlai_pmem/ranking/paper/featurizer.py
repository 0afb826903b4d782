"""Texts as the paper reads them: bags of words, with the looked-up facts as utterances."""

import re
from collections.abc import Sequence
from functools import cached_property

from parlai_pmem.ranking.inputs.featurizer import MARK, WORD, Featurizer, Utterance, Value
from parlai_pmem.replies.templates import Template

_SYMBOL = re.compile(r"\w+|\S")  # the paper's vocabulary has a name with underscores as one


class LiteralFeaturizer(Featurizer):
    reads_state = False

    @cached_property
    def entity_words(self) -> dict[str, int]:
        """The words that stand for one item's own value, with their columns."""
        rows, anchors = self.domain.kb.rows, self.domain.anchors
        return {WORD + row[column].casefold(): column for row in rows for column in anchors}

    def facts(self, row: Sequence[str]) -> list[bytes]:
        """An utterance for each of an item's values."""
        (name, *cells), columns = row, self.domain.kb.columns[1:]
        pairs = zip(columns, cells, strict=True)
        return [
            self.user(f"{name} {column} {cell}", (), ()).words for column, cell in pairs if cell
        ]

    def response(self, template: Template) -> bytes:
        features = _words(template.parts[0])
        if self.config.column_words:
            columns = [self.entity_words[word] for word in features if word in self.entity_words]
            features += (MARK + self.slots[column] for column in columns)
        return self.vocabularies.response.bag(features)

    def utterance(self, text: str, said: Sequence[str], values: Sequence[Value]) -> Utterance:
        return self._spoken_by("user", text)

    def _system(self, template: Template) -> Utterance:
        return self._spoken_by("system", template.parts[0])

    def _spoken_by(self, speaker: str, text: str) -> Utterance:
        words = self.vocabularies.utterance.bag([MARK + speaker, *_words(text)])
        return Utterance(words, words)


def _words(text: str) -> list[str]:
    return [WORD + word for word in _SYMBOL.findall(text.casefold())]
