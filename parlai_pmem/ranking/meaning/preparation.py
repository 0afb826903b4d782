"""Chooses a model's encoder, and reads the training dialogs with it."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import USER, Dialog, Say
from parlai_pmem.encoders.checkpoint import DEFAULT
from parlai_pmem.encoders.sentences import SentenceEncoder
from parlai_pmem.learning.habits import learn_habits
from parlai_pmem.moves.phrases import OFF_TOPIC, phrases
from parlai_pmem.ranking.config import AUTO, NONE, RankerConfig
from parlai_pmem.ranking.meaning.exemplars import MOST_ANSWERS, Exemplar, Exemplars
from parlai_pmem.ranking.meaning.interpreter import Interpreter, InterpretingReader
from parlai_pmem.text.moves import QUESTION
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.replay import Moment, Reader, replay

log = logging.getLogger(__name__)

MOST_TURNS = 40_000  # of both speakers, that are read for their exemplars and habits
_SAMPLED_DIALOGS = 500
_MOSTLY = 0.8
_ENGLISH = 0.6  # the least share of words that the default encoder has whole


def interpreter_for(
    config: RankerConfig, corpus: Corpus, domain: Domain, device: torch.device
) -> Interpreter | None:
    name = config.encoder
    if name == AUTO and config.grounding and not corpus.is_scripted:
        name = DEFAULT if _is_english(corpus.dialogs("train"), domain) else NONE
    if name in (AUTO, NONE):
        return None
    return Interpreter.pretrained(name, device, is_held=config.hold_encoder)


def study(
    interpreter: Interpreter | None,
    domain: Domain,
    tagged: Sequence[Dialog],
    lessons: Sequence[Dialog],
    min_dialogs: int,
) -> Domain:
    """Gives the interpreter its exemplars, and returns the domain with its habits."""
    reader = InterpretingReader(domain, None, interpreter) if interpreter else Reader(domain)
    if interpreter:
        interpreter.read_ahead(t.text for d in tagged for t in d.turns if t.speaker == USER)
    moments: list[Moment] = []
    for dialog in random.Random(0).sample(tagged, len(tagged)):
        moments += replay(reader, dialog) if len(moments) < MOST_TURNS else ()
    corrected = [moment for each in lessons for moment in list(replay(reader, each))[-2:]]
    habits = learn_habits(domain, moments, min_dialogs)
    habits = habits.expecting(learn_habits(domain, corrected, 1)) if corrected else habits
    if not isinstance(reader, InterpretingReader):  # without moves, only consent can be told
        return replace(domain, habits=replace(habits, answers={}, follows={}))
    off_topic = np.stack([reader.interpreter.meaning(text).vector for text in phrases(OFF_TOPIC)])
    exemplars = _exemplars(reader, moments)
    meanings = (each.heard.meaning for each in corrected if each.heard)
    exemplars += (Exemplar(each.vector) for each in meanings if each)
    sole = _sole_answers(domain, moments, exemplars)
    reader.interpreter.exemplars = Exemplars.fit(exemplars, sole, off_topic, min_dialogs)
    return replace(domain, habits=habits)


def _is_english(dialogs: Sequence[Dialog], domain: Domain) -> bool:
    gazetteer, encoder = domain.gazetteer, SentenceEncoder.named(DEFAULT)
    sample = dialogs[:: len(dialogs) // _SAMPLED_DIALOGS + 1]
    said = (turn.text for dialog in sample for turn in dialog.turns if turn.speaker == USER)
    words = Counter(
        word
        for text in said
        for word in gazetteer.split(text)
        if word.isalpha() and word not in gazetteer.words and (word[2:] or not word.isascii())
    )
    known = sum(count for word, count in words.items() if word.isascii() and encoder.knows(word))
    if not (is_english := known >= _ENGLISH * words.total()):
        log.warning(
            "The default encoder reads only English, so this model has none, and knows only its "
            "dialogs' words; --encoder takes a multilingual one"
        )
    return is_english


def _neighbours(moments: Sequence[Moment]) -> Iterator[tuple[Moment, Moment]]:
    return (pair for pair in pairwise(moments) if pair[0].dialog is pair[1].dialog)


def _is_question(moment: Moment) -> bool:
    heard = moment.heard
    is_asked = heard and heard.move == QUESTION and not heard.beliefs
    return bool(is_asked or (heard and len(moment.dialog.turns) == 2))


def _sole_answers(
    domain: Domain, moments: Sequence[Moment], exemplars: Sequence[Exemplar]
) -> frozenset[str]:
    """The plain replies that are said to questions that get no other, and hardly ever else."""
    shares: dict[str, list[bool]] = defaultdict(list)
    for each in exemplars:
        for name in each.answers:
            shares[name] += [len(each.answers) == 1] * max(len(each.people), 1)
    for before, moment in _neighbours(moments):
        reply = moment.action and domain.reply_of(domain.number(moment.action.template))
        if reply and reply.name in shares and not _is_question(before):
            shares[reply.name].append(False)
    return frozenset(
        reply.name
        for reply in domain.replies
        if len(reply.wordings) == 1 and not reply.wordings[0].template.placeholders
        if (own := shares.get(reply.name)) and sum(own) >= _MOSTLY * len(own)
    )


def _exemplars(reader: InterpretingReader, moments: Sequence[Moment]) -> list[Exemplar]:
    """A question's answer follows from its words alone. Other replies depend on the dialog."""
    domain, interpreter = reader.domain, reader.interpreter
    found: dict[str, Exemplar] = {}
    for moment, following in _neighbours(moments):
        if not (moment.heard and (meaning := moment.heard.meaning) and following.action):
            continue
        exemplar = found.setdefault(meaning.text, Exemplar(meaning.vector))
        exemplar.people.add(moment.dialog.person)
        reply = domain.reply_of(domain.number(following.action.template))
        is_learnt = isinstance(following.turn, Say) and following.turn.is_learnt
        if reply and is_learnt and not reply.is_free and _is_question(moment):
            exemplar.answers.add(reply.name)
    for reply in domain.replies:
        for text in reply.asked_as:
            meaning = reader.user_turn(text, (), reader.delexicalizer.blank.fork()).meaning
            assert meaning
            exemplar = found.setdefault(meaning.text, Exemplar(meaning.vector))
            exemplar.people.clear()
            exemplar.answers.add(reply.name)
    uses = Counter(name for each in found.values() for name in each.answers)
    kept = dict(uses.most_common(MOST_ANSWERS))
    for each in found.values():
        each.answers.intersection_update(kept)
    wordings = {r.name: r.wordings[0].template for r in domain.replies if r.name in kept}
    return [
        *found.values(),
        *(
            Exemplar(interpreter.meaning(template.parts[0]).vector, set(), {name}, is_reply=True)
            for name, template in wordings.items()
            if not template.placeholders
        ),
    ]
