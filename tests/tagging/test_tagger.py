"""The tagger from Python: each preset as a model, live conversations, and real text."""

import copy
import itertools
import random
from dataclasses import replace

import pytest
import torch
from tagging_helpers import (
    PAPER_SYSTEMS,
    asks,
    bookings,
    corpus_of,
    preset,
    train,
    trained,
    user,
    values,
)

from parlai_pmem import InputError, Tagger, model_file
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.tagging import tagger as tagger_module
from parlai_pmem.tagging.batch import WORDS_REMEMBERED, Batch
from parlai_pmem.tagging.config import TaggerConfig

every_system = pytest.mark.parametrize("name", ["default", *PAPER_SYSTEMS])

UNEVEN = [
    *bookings(2, seed=1),
    {"turns": [asks("time"), asks("people"), user("six"), user(""), user("in Lima"), asks("time")]},
    {"turns": [asks("time")]},
    {"turns": []},
]


def assert_same(left, right):
    for one, other in zip(left, right, strict=True):
        assert [span[:4] for span in one] == [span[:4] for span in other]
        probabilities = [span.probability for span in other]
        assert [span.probability for span in one] == pytest.approx(probabilities, abs=1e-4)


@every_system
def test_only_systems_that_hear_the_question_tell_a_head_count_from_a_time(name):
    dialogs = [
        {"turns": [user("A table in Oslo, please"), asks(slot), user("three")]}
        for slot in ("people", "time")
    ]
    people, time = (values(turns[1]) for turns in trained(name).predict(dialogs))
    if name in ("lstm", "mns"):
        assert people == time != []
    else:
        assert (people, time) == ([("three", "people")], [("three", "time")])


@every_system
def test_each_weight_gets_a_gradient(name):
    corpus = corpus_of(bookings(4))
    tagger = Tagger.untrained(corpus, TaggerConfig(**preset(name)))
    tagger.loss(tagger.network, corpus.dialogs("train")).backward()
    idle = [key for key, weight in tagger.network.named_parameters() if not weight.grad.any()]
    # Attention over the last system turn alone has nothing to choose.
    assert idle == (["memories.system.weight"] if name in ("ls", "pre_ls") else [])


@every_system
def test_a_reloaded_model_predicts_the_same(name, tmp_path):
    trained(name).save(tmp_path / "model")
    reloaded = Tagger.load(tmp_path / "model", device="cpu")
    assert reloaded.predict(UNEVEN) == trained(name).predict(UNEVEN)


@every_system
def test_batched_alone_and_turn_by_turn_agree(name):
    """Turn by turn, neither later turns nor other dialogs exist yet."""
    tagger = trained(name)
    for dialog, batched in zip(parse_dialogs(UNEVEN), tagger.predict(UNEVEN), strict=True):
        assert_same(tagger.predict([dialog])[0], batched)
        conversation = tagger.start()
        steps = [tagger.advance([conversation], [[turn]])[0] for turn in dialog.turns]
        assert_same([spans for step in steps for spans in step], batched)


@every_system
@pytest.mark.parametrize("turns", [2, 5])
def test_training_scores_a_dialog_as_tagging_does(name, turns):
    """Training packs its rows, and has a short cut for dialogs of one exchange."""
    tagger = trained(name)
    dialogs = [tagger._featurize(each.turns[1:][:turns]) for each in parse_dialogs(bookings(6))]
    dialogs.sort(key=lambda dialog: -sum(len(exchange.ids) for exchange in dialog))
    batch = Batch(dialogs, tagger.vocabulary, tagger.device)
    tagging, _ = tagger.network(batch, [tagger.network.empty_past() for _ in dialogs])
    torch.testing.assert_close(tagger.network(batch)[0], tagging, atol=1e-4, rtol=1e-4)


def test_a_dialog_longer_than_the_memory_reads_the_same_live_and_in_pieces(monkeypatch):
    tagger = Tagger(
        replace(trained().config, memory_turns=2), trained().vocabulary, trained().hints
    )
    tagger.network.load_state_dict(trained().network.state_dict())
    dialog = {"turns": [turn for each in bookings(4) for turn in each["turns"]]}
    (whole,) = tagger.predict([dialog])
    for size in (1, 12):
        monkeypatch.setattr(tagger_module, "TOKENS_PER_TAGGED_PIECE", size)
        assert_same(tagger.predict([dialog])[0], whole)


def test_a_conversation_stops_growing():
    conversation = trained().start()
    reach = trained().config.memory_turns
    conversation.tag("very " * 1000)
    assert len(conversation.past.memories["user"].vectors) == WORDS_REMEMBERED
    for _ in range(reach + 3):
        spans = conversation.tag("Make it three", acts={"REQUEST": ["time"]})
    assert values(spans) == [("three", "time")]
    assert len(conversation.past.memories["user"].vectors) == 3 * reach
    assert len(conversation.past.memories["system"].vectors) == reach - 1


def test_the_systems_words_stand_in_for_acts():
    dialogs = bookings(60)
    for turn in (turn for dialog in dialogs for turn in dialog["turns"]):
        turn.pop("acts", None)
    tagger = train(corpus_of(dialogs), 6, learningrate=0.01, dialogs_per_update=4)
    for slot in ("people", "time"):
        conversation = tagger.start()
        conversation.tag("A table in Oslo, please")
        assert values(conversation.tag("two", system=f"And the {slot}?")) == [("two", slot)]


def test_gold_spans_do_not_reach_a_prediction():
    misleading = copy.deepcopy(UNEVEN)
    for turn in (turn for dialog in misleading for turn in dialog["turns"] if turn["text"]):
        turn["spans"] = [{"slot": "time", "start": 0, "end": 1}]
    assert trained().predict(misleading) == trained().predict(UNEVEN)


@pytest.mark.parametrize(
    ("text", "city"),
    [
        ("A table in San Jose\u0301, please", "San Jose\u0301"),
        ("A  table\u00a0in\u200b Cape\u00a0 Town, please", "Cape\u00a0 Town"),
        ("A TABLE IN OSLO, PLEASE", "OSLO"),
        ("👩‍👩‍👧 A table in Lima, please", "Lima"),
    ],
)
def test_spans_index_the_original_text(text, city):
    spans = trained().start().tag(text)
    assert (city, "city") in values(spans)
    assert all(text[span.start : span.end] == span.text for span in spans)
    assert all(0 < span.probability <= 1 for span in spans)


def test_an_unseen_name_answers_a_question_and_an_emoji_stays_out_of_it():
    cities = ["".join(letters).title() for letters in itertools.permutations("orla")]
    dialogs = [{"turns": [asks("city"), user("We are in ", (city, "city"))]} for city in cities]
    tagger = train(corpus_of(dialogs), 100, dialogs_per_update=24)
    for text in ("Paris", "We are in Paris 🎉"):
        assert values(tagger.start().tag(text, acts={"request": ["city"]})) == [("Paris", "city")]


def test_blank_turns_and_unseen_acts_are_harmless():
    conversation = trained().start()
    assert conversation.tag("", acts={"request": ["time"]}) == conversation.tag(" \u200b") == []
    acts = {"request": ["time", "colour"], "sing": []}
    assert values(conversation.tag("four", acts)) == [("four", "time")]


def test_awkward_gold_spans_are_learnt():
    nested = user("the ", ("Oslo Grand", "hotel"))
    nested["spans"].append({"slot": "city", "start": 4, "end": 8})
    doubled = user("come ", ("soon", "date"))
    doubled["spans"].append({"slot": "time", "start": 5, "end": 9})
    turns = [
        user("with ", ("ham", "topping"), " ", ("egg", "topping")),
        user("at ", ("7", "hour"), "pm,ok"),
        user("我想去", ("北京", "city"), "玩"),
        nested,
        doubled,
    ]
    dialogs = [{"turns": [turn]} for turn in turns]
    tagger = train(corpus_of(dialogs * 2), 40, augmentation=0.0, dialogs_per_update=5)
    assert [values(spans) for (spans,) in tagger.predict(dialogs)] == [
        [("ham", "topping"), ("egg", "topping")],
        [("7", "hour")],
        [("北京", "city")],
        [("Oslo Grand", "hotel")],
        [("soon", "date"), ("soon", "time")],
    ]


def test_the_knowledge_base_tells_the_slots_of_values_that_training_never_saw():
    codes = list(map(str, random.Random(0).sample(range(10_000, 99_999), 200)))
    kb = KnowledgeBase(["room", "bus"], list(zip(codes[::2], codes[1::2], strict=True)))
    pairs = list(zip(codes, ["room", "bus"] * 100, strict=True))
    dialogs = [{"turns": [user("It is ", pair)]} for pair in pairs]
    tagger = train(corpus_of(dialogs[:180], items=kb), 6, dialogs_per_update=8)
    found = [pair for (spans,) in tagger.predict(dialogs[180:]) for pair in values(spans)]
    assert len(set(found) & set(pairs)) >= 18  # of 20; a guess would get 10


@pytest.mark.parametrize("times_logged", [1, 2])
def test_a_word_of_one_dialog_is_not_in_the_file(tmp_path, times_logged):
    secret = {"turns": [user("A table in ", ("Zanzibar", "city")), user("Zanzibar, I said")]}
    train(corpus_of([*bookings(8), *[secret] * times_logged]), 1).save(tmp_path / "model")
    description, _ = model_file.read(tmp_path / "model", "ssdmn")
    assert "table" in str(description) and "zanzibar" not in str(description).lower()


def test_a_word_counts_once_for_each_different_dialog():
    """CoNLL's dialogs have one turn and no id."""
    thanks = map(user, ("thanks", "many thanks", "thanks again"))
    turns = [*thanks, *[user("I am ", ("Ada", "name"))] * 5]
    tagger = Tagger.untrained(corpus_of([{"turns": [turn]} for turn in turns]), TaggerConfig())
    assert tagger.vocabulary.words == ["thanks"]


@pytest.mark.parametrize(("dialogs", "per_update"), [(10, 12), (1200, 16), (2500, 24)])
def test_a_large_corpus_takes_larger_updates(dialogs, per_update):
    """A dialog has four user turns."""
    tagger = Tagger.untrained(corpus_of(bookings(dialogs)), TaggerConfig())
    assert tagger.config.dialogs_per_update == per_update


def test_the_seed_decides_the_model():
    first, second = (train(corpus_of(bookings(8)), 2).network.state_dict() for _ in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_bad_input_is_named():
    with pytest.raises(InputError, match="has a span to learn from"):
        train(corpus_of([{"turns": [user("hello")]}]), 1)
    with pytest.raises(InputError, match='"acts" must be an object'):
        trained().start().tag("two", acts=["people"])
    with pytest.raises(InputError, match="must be a string"):
        trained().start().tag(2)


@pytest.mark.gpu
@every_system
def test_a_gpu_trains_and_agrees_with_the_cpu(name):
    options = preset(name) | {"learningrate": 0.01, "dialogs_per_update": 4}
    tagger = train(corpus_of(bookings(60)), 4, "cuda", **options)
    on_gpu = [values(turns[0]) for turns in tagger.predict(bookings(5))]
    assert all(on_gpu)
    assert [values(turns[0]) for turns in tagger.to("cpu").predict(bookings(5))] == on_gpu
