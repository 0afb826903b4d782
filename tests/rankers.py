"""Small rankers for the tests, made without ParlAI."""

import copy
import json
import random
from dataclasses import fields
from importlib.resources import files

import torch

from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.assistant.reading import read_on
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.model import seed_everything
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.trainer import Trainer

PLANTS = KnowledgeBase(
    ["name", "light", "price", "supplier"],
    [
        ["Snake Plant", "shade", "12", "greenco.example"],
        ["Boston Fern", "shade", "9", "ferns.example"],
        ["Aloe", "full sun", "7", ""],
        ["Jade Tree", "full sun", "21", "jade.example"],
        ["Fig", "half shade", "30", "figs.example"],
    ],
)
PLANTS_CSV = (
    "name,light,price,supplier\nSnake Plant,shade,12,greenco.example\n"
    "Boston Fern,shade,9,ferns.example\nAloe,full sun,7,\nJade Tree,full sun,21,jade.example\n"
)


PRESETS = {
    path.name.removesuffix(".opt"): {
        field.name: options[field.name]
        for options in [json.loads(path.read_text())]
        for field in fields(RankerConfig)
        if field.name in options
    }
    for path in sorted(files("parlai_pmem.opt_presets").joinpath("pmem/paper").iterdir())
}


def with_kb(ranker, rows):
    """A copy that speaks of other items."""
    twin = copy.copy(ranker)
    twin.swap_kb(KnowledgeBase(ranker.domain.kb.columns, rows))
    return twin


def user(text):
    return {"speaker": "user", "text": text}


def system(text, **fields):
    return {"speaker": "system", "text": text, **fields}


def plant_dialogs(count=24):
    """A shop so small that every candidate can be written out."""
    rng = random.Random(1)
    dialogs = []
    for _ in range(count):
        name, light, price, supplier = rng.choice(PLANTS.rows[:4])
        day = rng.choice(["Monday", "Friday", "Sunday"])
        tone = rng.choice(["warm", "brief"])
        turns = [
            user(rng.choice(["Hello", "Hi there"])),
            system("Welcome, friend!" if tone == "warm" else "Yes?"),
            user(f"A plant for {light}, by {day}"),
            system(f"api_call {light} {day}", results=[r[0] for r in PLANTS.rows if r[1] == light]),
            system(f"{name} is {price} euros."),
            user("I'll take it"),
            system(f"{name} comes on {day}."),
        ]
        if supplier:
            turns += [user("Who grows it?"), system(f"See {supplier}")]
        dialogs.append({"profile": {"tone": tone}, "turns": turns})
    return dialogs


def corpus_of(records, kb=None, candidates=(), **others):
    dialogs = parse_dialogs(records)
    return Corpus(lambda split: dialogs, kb, tuple(candidates), **others)


def untrained(corpus, **options):
    options = {"tagger_turns": 5000, "encoder": "none"} | options
    seed_everything(0)
    return Ranker.untrained(corpus, RankerConfig(**options)).to("cpu")


def randomized(corpus, **options):
    """Weights that start at zero would hide the parts that they belong to."""
    ranker = untrained(corpus, **{"tagger_turns": 100} | options | {"embedding_size": 8})
    for weight in ranker.network.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return ranker


def trained(corpus, updates=250, **options):
    ranker = untrained(corpus, **options)
    trainer, dialogs = Trainer(ranker), corpus.dialogs("train")
    while trainer.updates < updates:
        trainer.learn(random.sample(dialogs, min(len(dialogs), 80)))
    return ranker


def transcript_before(ranker, dialog, position):
    reading = ranker.reading(dialog)
    read_on([reading], [dialog.turns[:position]])
    return reading.transcript


def judged(ranker, ranking, texts):
    """Each text's rank and loss as the label of one of the ranking's turns."""
    read = ranker.policy.featurizer.reader.candidate
    return ranking.judge([text and (text, read(text)) for text in texts], ranking.choices())[1:]


def system_turns(dialog):
    return [(at, turn) for at, turn in enumerate(dialog.turns) if turn.speaker == SYSTEM]


def outcomes(ranker, dialogs):
    """Each system turn's text, with the reply's."""
    return [
        (turn.text, reply.label)
        for dialog, replies in zip(dialogs, ranker.predict(dialogs), strict=True)
        for (_, turn), reply in zip(system_turns(dialog), replies, strict=True)
    ]


def accuracy(pairs):
    return sum(label == reply for label, reply in pairs) / len(pairs)
