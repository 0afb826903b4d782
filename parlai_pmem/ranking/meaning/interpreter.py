"""Gives each user's turn its `Meaning`, in training, in evaluation and live."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.encoders.checkpoint import DEFAULT
from parlai_pmem.encoders.sentences import SentenceEncoder
from parlai_pmem.moves.head import MoveHead
from parlai_pmem.moves.phrases import examples
from parlai_pmem.ranking.meaning.exemplars import Exemplars
from parlai_pmem.text import english
from parlai_pmem.text.moves import (
    BARE,
    CORRECTION,
    MOVES,
    OTHER,
    QUESTION,
    REFUSALS,
    THANKS,
    YES,
    Meaning,
)
from parlai_pmem.text.tokens import name_words
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.replay import Reader
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.tracking.understanding import Tag, meet
from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, TIME
from parlai_pmem.values.spelling import Speller

_CPU = torch.device("cpu")
_TYPICAL = {NUMBER: "three", DATE: "Friday", TIME: "7 pm"}
_SILENCE = np.array([move == OTHER for move in MOVES], np.float32)
_PAIRS, _EPOCHS = 50, 6  # of the head that another encoder needs


class Interpreter:
    """`name` is set where the model file names its encoder, and doesn't hold it."""

    def __init__(self, encoder: SentenceEncoder, head: MoveHead, name: str = "") -> None:
        self.encoder, self.head, self.name = encoder, head, name
        self.device, self.exemplars = _CPU, Exemplars.none()  # until it has read the logs
        self._meanings: OrderedDict[str, Meaning] = OrderedDict()

    @classmethod
    def pretrained(cls, name: str, device: torch.device, *, is_held: bool) -> Self:
        encoder = SentenceEncoder.named(name)
        if name == DEFAULT:
            head = MoveHead.shipped(encoder.width)
        else:
            head = MoveHead.fitted(encoder, examples(_PAIRS), _EPOCHS, device)
        interpreter = cls(encoder, head, "" if is_held else name)
        interpreter.device = device
        return interpreter

    def meaning(self, text: str, *, keeps: bool = True) -> Meaning:
        """One text alone is read on the CPU, which is done before a GPU would be."""
        if (known := self._meanings.get(text)) is None:
            (known,) = self._read([text], _CPU)
            self._keep([(text, known)] * keeps)
        return known

    def read_ahead(self, texts: Iterable[str]) -> None:
        if self.encoder.reads_batches(self.device):
            new = [text for text in dict.fromkeys(texts) if text not in self._meanings]
            new = sorted(new[:CACHED_TEXTS], key=len)
            self._keep(zip(new, self._read(new, self.device), strict=True))

    def describe(self) -> dict[str, Any]:
        encoder = None if self.name else self.encoder.describe()
        return {"name": self.name, "encoder": encoder, "exemplars": self.exemplars.describe()}

    def tensors(self) -> dict[str, Tensor]:
        parts = {
            "encoder": {} if self.name else self.encoder.weights,
            "head": {name: weight.half() for name, weight in self.head.state_dict().items()},
            "exemplars": self.exemplars.tensors(),
        }
        return {f"{part}.{name}": each for part, own in parts.items() for name, each in own.items()}

    @classmethod
    def from_description(cls, description: dict[str, Any], tensors: Mapping[str, Tensor]) -> Self:
        def part(name: str) -> dict[str, Tensor]:
            own = (key for key in tensors if key.startswith(f"{name}."))
            return {key.removeprefix(f"{name}."): tensors[key] for key in own}

        if name := description["name"]:
            encoder = SentenceEncoder.named(name)
        else:
            encoder = SentenceEncoder(**description["encoder"], weights=part("encoder"))
        head = MoveHead(encoder.width).eval()
        head.load_state_dict(part("head"))
        interpreter = cls(encoder, head, name)
        interpreter.exemplars = Exemplars.from_description(
            description["exemplars"], part("exemplars")
        )
        return interpreter

    def _read(self, texts: Sequence[str], device: torch.device) -> list[Meaning]:
        return [
            Meaning(
                text, pieces.vector, self.head.probabilities(pieces) if text.strip() else _SILENCE
            )
            for text, pieces in zip(texts, self.encoder.read(texts, device), strict=True)
        ]

    def _keep(self, meanings: Iterable[tuple[str, Meaning]]) -> None:
        self._meanings.update(meanings)
        while len(self._meanings) > CACHED_TEXTS:
            self._meanings.popitem(last=False)


class InterpretingReader(Reader):
    def __init__(self, domain: Domain, speller: Speller | None, interpreter: Interpreter) -> None:
        super().__init__(domain, speller)
        self.interpreter, self._plain = interpreter, Reader(domain, speller)
        self._bare_moves = lru_cache(CACHED_TEXTS)(self._bare_move)

    def live_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        """Live users' texts aren't kept: they seldom recur, and may be private."""
        return self._interpreted(self._plain.live_turn(text, tags, state), tags, state, keeps=False)

    def user_turn(self, text: str, tags: Sequence[Tag], state: DialogState) -> Heard:
        return self._interpreted(self._plain.user_turn(text, tags, state), tags, state, keeps=True)

    def _bare_move(self, text: str) -> str:
        heard = self.user_turn(text, (), self.delexicalizer.blank.fork())
        is_sure = heard.meaning and heard.meaning.is_sure(
            *(REFUSALS if heard.move in REFUSALS else [heard.move])
        )
        return heard.move if is_sure and not (heard.findings or heard.limits) else ""

    def bare_move(self, text: str) -> str:
        return self._bare_moves(text)

    def _interpreted(
        self, heard: Heard, tags: Sequence[Tag], state: DialogState, *, keeps: bool
    ) -> Heard:
        if (trusted := self._trusted(heard, tags, state, keeps=keeps)) != list(tags):
            heard, tags = self._plain.live_turn(heard.text, trusted, state), trusted
        meaning = self.interpreter.meaning(_delexicalized(heard, state), keeps=keeps)
        expects_yes = state.proposed or YES in state.domain.shown_after(state.asked)
        if meaning.move == THANKS and expects_yes and english.is_yes(heard.text):
            meaning = meaning.taking(THANKS, YES)  # as "Perfect, thanks" is to an offer
        if meaning.is_sure(CORRECTION) and (slot := _only_number(heard, state)):
            asking = state.snapshot()  # "no, we are six" corrects the one number that there is
            asking.ask_for(slot)
            heard = self._plain.live_turn(heard.text, tags, asking)
        return heard._replace(meaning=meaning)

    def _trusted(
        self, heard: Heard, tags: Sequence[Tag], state: DialogState, *, keeps: bool
    ) -> list[Tag]:
        """A tagger takes any new wording for a value, though it be "something else" or "help"."""
        known = [each for each in heard.findings if not _is_new_text(each.keys[0], state)]
        if len(known) == len(heard.findings) and not heard.has_stray_value:
            return list(tags)
        domain, as_typed = state.domain, self.interpreter.meaning(heard.text, keeps=keeps)
        is_question = as_typed.move == QUESTION or self.interpreter.exemplars.asked(as_typed.vector)
        has_none = as_typed.is_sure(*BARE) or (is_question and not domain.has_free_wording)
        filled = {state.values.slot_of(each.keys[0]) for each in known if not each.is_ruled_out}
        single = {
            n for n in filled if n in domain.user_slots and not domain.user_slots[n].takes_several
        }

        def is_aside(tag: Tag) -> bool:
            is_surplus = domain.slot_named(tag.slot) in single and heard.text[tag.start].islower()
            return (has_none or is_surplus) and not any(meet(tag, each) for each in known)

        return [tag for tag in tags if not is_aside(tag)]


def _only_number(heard: Heard, state: DialogState) -> str:
    if heard.limits or not english.CURRENCIES.isdisjoint(heard.words):
        return ""
    said = {belief.slot for belief in heard.beliefs}
    given = [slot for slot in state.domain.slots_of_kind.get(NUMBER, ()) if slot in state.beliefs]
    return (
        state.domain.gazetteer.slots[given[0]] if len(given) == 1 and given[0] not in said else ""
    )


def _is_new_text(key: int, state: DialogState) -> bool:
    slot = state.domain.user_slots.get(state.values.slot_of(key))
    return key >= state.values.first_key and bool(slot and slot.kind == TEXT)


def _stand_ins(domain: Domain) -> list[str]:
    """By slot: a typical value, or else its name. "For people people" would read as no sentence."""
    names = domain.gazetteer.slots
    unnamed = {name: own[0] for name, own in domain.unlisted.items() if own and name[-1].isdigit()}
    return [
        _TYPICAL.get(domain.kind_of(name)) or unnamed.get(name) or " ".join(name_words(name))
        for name in names
    ]


def _delexicalized(heard: Heard, state: DialogState) -> str:
    """With a stand-in for each value, and typos mended."""
    gazetteer = state.domain.gazetteer
    is_as_typed = list(heard.words) == list(gazetteer.split(heard.text))
    parts = list(heard.text if is_as_typed else heard.words)
    done = len(parts)
    for each in reversed(heard.findings):
        start, end = each[:2] if is_as_typed else each[2:4]
        if end <= done:  # two slots may share a stretch
            slot = state.values.slot_of(each.keys[0])
            parts[start:end], done = [state.domain.derived(_stand_ins)[slot]], start
    return ("" if is_as_typed else " ").join(parts)
