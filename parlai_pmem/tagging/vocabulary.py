"""The words, slots and acts that a tagger knows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import USER, Acts, Say, Span, UserTurn
from parlai_pmem.dialogs.people import identified, support
from parlai_pmem.errors import InputError
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.text.tokens import Tokens, word_of, words_of
from parlai_pmem.values.affixes import Affixes, learn_affixes

UNKNOWN = 0


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # numbered from 1, after UNKNOWN
    labels: list[list[str]]  # the slots of one stretch of text: nearly always a single one
    signals: list[str]  # what a system turn's k-hot vector can say: see `signal`
    acts: list[str]
    hints: int  # how many kinds of them there are
    pretrained_words: list[str]  # those of --word-vectors, numbered from 1
    prefixes: list[str] = field(default_factory=list)  # that training's spans leave out of a word
    suffixes: list[str] = field(default_factory=list)

    @classmethod
    def build(
        cls, corpus: Corpus, config: TaggerConfig, hints: int, pretrained_words: list[str]
    ) -> Self:
        dialogs = corpus.dialogs("train")
        turns = [turn for dialog in dialogs for turn in dialog.turns]
        spans = [turn.spans for turn in turns if isinstance(turn, UserTurn)]
        labels = {label for each in spans for label in labels_by_extent(each).values()}
        labels |= {(slot,) for label in labels for slot in label}
        if not labels:
            raise InputError("no user turn of the training dialogs has a span to learn from")
        prefixes, suffixes = learn_affixes(
            (turn.text, start, end)
            for turn in turns
            if isinstance(turn, UserTurn)
            for _, start, end in turn.spans
        )
        affixes = Affixes(prefixes, suffixes)
        people = support(
            identified(dialogs),
            lambda d: (w for t in d.turns if t.speaker == USER for w in _words(t.text, affixes)),
        )
        acts = [turn.acts for turn in turns if isinstance(turn, Say)]
        return cls(
            sorted(word for word, count in people.items() if count >= config.min_dialogs),
            [list(label) for label in sorted(labels)],
            sorted({name for each in acts for name in _signals(each, config.act_types)}),
            sorted({act for each in acts for act in each}),
            hints,
            pretrained_words,
            prefixes,
            suffixes,
        )

    def tokenize(self, text: str) -> Tokens:
        """An affix is a token of its own, so that a span can leave it out."""
        return self._affixes.tokenize(text)

    def words_of(self, text: str) -> Sequence[str]:
        return _words(text, self._affixes)

    @cached_property
    def _affixes(self) -> Affixes:
        return Affixes(self.prefixes, self.suffixes)

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, 1)}

    @cached_property
    def pretrained_ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.pretrained_words, 1)}

    @cached_property
    def label_ids(self) -> dict[tuple[str, ...], int]:
        return {tuple(label): number for number, label in enumerate(self.labels)}

    @property
    def slots(self) -> list[str]:
        return [label[0] for label in self.labels if len(label) == 1]

    @cached_property
    def signal_ids(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.signals)}

    def known_signals(self, acts: Acts) -> list[int]:
        """Acts and slots that training never saw are left out."""
        ids = self.signal_ids
        return [ids[name] for name in _signals(acts, act_types=True) if name in ids]


def labels_by_extent(spans: Iterable[Span]) -> dict[tuple[int, int], tuple[str, ...]]:
    """The same words can fill two slots: "in an hour" is a date and a time."""
    labels: dict[tuple[int, int], tuple[str, ...]] = {}
    for slot, start, end in sorted(set(spans)):
        labels[start, end] = (*labels.get((start, end), ()), slot)
    return labels


def signal(act: str = "", slot: str = "") -> str:
    """The name of "this slot was targeted", "this act was made", or both together."""
    return f"{act}({slot})"


def _words(text: str, affixes: Affixes) -> Sequence[str]:
    return list(map(word_of, affixes.tokenize(text).texts)) if affixes else words_of(text)


def _signals(acts: Acts, act_types: bool) -> Iterator[str]:
    for act, slots in acts.items():
        yield from (signal(slot=slot) for slot in slots)
        if act_types:
            yield from (signal(act, slot) for slot in ("", *slots))
