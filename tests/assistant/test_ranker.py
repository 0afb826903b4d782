"""What holds for every configuration of the ranker, and its Python calls."""

from dataclasses import replace

import pytest
import torch
from devices import StrictDevice
from rankers import (
    PLANTS,
    PRESETS,
    corpus_of,
    plant_dialogs,
    randomized,
    system,
    system_turns,
    trained,
    transcript_before,
    untrained,
    user,
)

from parlai_pmem import InputError, Ranker, model_file
from parlai_pmem.assistant.choices import run_together
from parlai_pmem.demo.dialogs import demo_corpus
from parlai_pmem.dialogs.events import Dialog, Say
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.trainer import Trainer

SWITCHES = ["grounding", "context_memory", "profile_embedding", "global_memory", "preference"]
CONFIGS = {
    "default": {},
    "short memory": {"memory_size": 3},
    **{f"no {switch}": {switch: False} for switch in SWITCHES},
    **PRESETS,
}


@pytest.fixture(scope="module")
def corpus():
    demo = demo_corpus()
    return corpus_of(demo.dialogs("train")[:40], demo.kb, shipped_tools="demo")


@pytest.fixture(scope="module", params=CONFIGS)
def ranker(request, corpus):
    return randomized(corpus, **CONFIGS[request.param])


@pytest.fixture(scope="module")
def shop():
    return trained(corpus_of(plant_dialogs(60), PLANTS), updates=120)


def assert_same(replies, others):
    assert [reply.label for reply in replies] == [reply.label for reply in others]
    assert [r.probability for r in replies] == pytest.approx(
        [r.probability for r in others], abs=1e-3
    )


def test_whole_dialog_pass_equals_one_turn_at_a_time(ranker, corpus):
    first, *rest = corpus.dialogs("train")[:6]
    # Long enough to be cut into several windows.
    dialog = replace(first, turns=first.turns + tuple(t for each in rest for t in each.turns))
    one_by_one = [
        ranker.policy.rank([transcript_before(ranker, dialog, at)]).replies()[0]
        for at, _ in system_turns(dialog)
    ]
    assert len(one_by_one) > 40
    assert_same(ranker.predict([dialog])[0], one_by_one)


def test_no_label_span_or_later_turn_reaches_a_prediction(ranker, corpus):
    dialog = corpus.dialogs("train")[3]
    blinded = [
        Dialog(
            (
                *(
                    Say(e.text, result=e.result) if isinstance(e, Say) else e
                    for e in dialog.without_spans().turns[:at]
                ),
                Say(""),
            ),
            dialog.profile,
            now=dialog.now,
        )
        for at, _ in system_turns(dialog)
    ]
    assert_same(ranker.predict([dialog])[0], [replies[-1] for replies in ranker.predict(blinded)])


def test_batch_mates_change_nothing(ranker, corpus):
    dialogs = corpus.dialogs("train")[:8]
    for dialog, together in zip(dialogs, ranker.predict(dialogs), strict=True):
        assert_same(ranker.predict([dialog])[0], together)


def test_in_double_precision_live_turns_are_exactly_the_same_together_as_alone(ranker, corpus):
    dialogs, doubled = corpus.dialogs("train")[:6], ranker.doubled()
    alone, together = (
        [doubled.start(each.profile, now=each.now).conversation for each in dialogs]
        for _ in range(2)
    )
    for step in range(3):
        texts = [[t.text for t in each.turns if t.speaker == "user"][step] for each in dialogs]
        expected = [chat.send(text) for chat, text in zip(alone, texts, strict=True)]
        turns = [chat.steps(text) for chat, text in zip(together, texts, strict=True)]
        *replies, error = run_together([*turns, doubled.start().conversation.steps(None)])
        assert replies == expected and isinstance(error, InputError)
    assert (
        ranker.network.A.weight.dtype
        == ranker.policy.candidates.tables.columns.dtype
        == torch.float32
    )


def test_reloads_to_the_same_predictions(ranker, corpus, tmp_path):
    ranker.save(tmp_path / "model")
    dialogs = corpus.dialogs("train")[:4]
    assert Ranker.load(tmp_path / "model", device="cpu").predict(dialogs) == ranker.predict(dialogs)


def test_every_parameter_gets_a_gradient(ranker, corpus):
    ranker.network.zero_grad()
    ranker.loss(ranker.network, corpus.dialogs("train")).backward()
    weights = ranker.network.named_parameters()
    assert [name for name, w in weights if w.grad is None or not w.grad.abs().sum() > 0] == []


@pytest.mark.parametrize("name", CONFIGS)
def test_a_training_step_stays_on_the_device_and_never_waits(name, corpus):
    ranker = untrained(corpus, tagger_turns=0, **CONFIGS[name]).to("meta")
    dialog = corpus.dialogs("train")[0]
    turns = tuple(
        t._replace(candidates=("Yes.", t.text)) if isinstance(t, Say) else t for t in dialog.turns
    )
    dialogs = [dialog, replace(dialog, turns=turns)]  # with candidates of its own, and without
    with StrictDevice() as device:
        ranker.loss(ranker.network.train(), dialogs).backward()
    assert device.waits == 0


@pytest.mark.parametrize("name", CONFIGS)
def test_a_batch_of_replies_stays_on_the_device_and_copies_only_the_best(name, corpus):
    ranker, dialog = (
        untrained(corpus, tagger_turns=0, **CONFIGS[name]).to("meta"),
        corpus.dialogs("train")[0],
    )
    transcripts = [transcript_before(ranker, dialog, at) for at, _ in system_turns(dialog)]
    with StrictDevice() as device:
        ranker.policy.rank(transcripts, live=True).replies(alternatives=2)
    assert device.waits == 4


@pytest.mark.gpu
@pytest.mark.parametrize("name", CONFIGS)
def test_a_model_moves_between_gpu_and_cpu(name, corpus, tmp_path):
    ranker = untrained(corpus, **CONFIGS[name]).to("cuda")
    Trainer(ranker).learn(corpus.dialogs("train") * 10)
    ranker.save(tmp_path / "model")
    dialogs = corpus.dialogs("train")[:1]
    on_cpu = Ranker.load(tmp_path / "model", device="cpu")
    assert_same(ranker.predict(dialogs)[0], on_cpu.predict(dialogs)[0])


def test_a_training_dialog_and_its_copies_never_read_themselves_in_the_global_memory():
    def dialog(number, tone):
        return {"profile": {"tone": tone}, "turns": [user(f"order {number}"), system("Noted.")]}

    corpus = corpus_of([dialog(n, tone) for n in range(30) for tone in ("warm", "brief")])
    ranker = untrained(corpus, min_dialogs=1)
    similar, ids = ranker.policy.similar_users, ranker.policy.featurizer.vocabularies.utterance.ids
    for each in corpus.dialogs("train"):
        memory = similar.memory_for(transcript_before(ranker, each, 0).profile, training_on=each)
        words = {
            id for utterance, _ in similar.counts[memory] for id in similar.utterances[utterance]
        }
        assert ids["w" + each.turns[0].text.split()[1]] not in words
        assert sum(ids[f"w{number}"] in words for number in range(30)) >= 10


def test_the_global_memory_that_a_training_dialog_reads_gives_nothing_away():
    dialogs = [{"turns": [user(word), system(word)]} for word in ("left", "right") * 20]
    corpus = corpus_of(dialogs)
    similar = untrained(corpus, min_dialogs=1).policy.similar_users
    read = {(d.turns[0].text, similar.memory_for((), d)) for d in corpus.dialogs("train")}
    assert read == {("left", 0), ("left", 1), ("right", 0), ("right", 1)}


def test_a_chat_looks_up_and_speaks_until_it_is_the_users_turn(shop):
    chat = shop.start(profile={"Tone": "BRIEF"})
    assert [reply.text for reply in chat.send("Hello")] == ["Yes?"]
    look_up, offer = chat.send("A plant for FULL SUN, by friday")
    assert look_up.text == "api_call full sun Friday"
    assert offer.text in ("Aloe is 7 euros.", "Jade Tree is 21 euros.")
    assert offer.probability >= offer.alternatives[0].probability > 0
    assert chat.send("I'll take it")[0].text == offer.text.split(" is ")[0] + " comes on Friday."


def test_a_chat_copies_a_day_that_training_never_saw(shop):
    chat = shop.start({"tone": "warm"})
    chat.send("Hello")
    assert (
        chat.send("A plant for shade, by Christmas Eve")[0].text == "api_call shade Christmas Eve"
    )


def test_a_second_look_up_puts_the_first_ones_items_out_of_reach(shop):
    first = plant_dialogs(1)[0]["turns"][:5]
    second = system("api_call half shade Monday", results=["Fig"])
    (dialog,) = corpus_of([{"turns": [*first, second]}]).dialogs("train")
    (reply,) = shop.policy.rank([transcript_before(shop, dialog, 6)], live=True).replies(50)
    offers = [each.text for each in (reply, *reply.alternatives) if "euros" in each.text]
    assert offers == ["Fig is 30 euros."]


def test_a_chat_never_speaks_of_an_item_that_nothing_brought_up(shop):
    for text in ("Who grows it?", "I'll take it", "", "🌵" * 500):
        for reply in shop.start().send(text):
            assert {reply.text, *(r.text for r in reply.alternatives)} <= {
                "Welcome, friend!",
                "Yes?",
                shop.config.fallback,
            }


def test_predict_gives_a_reply_for_each_system_turn(shop):
    dialogs = [{"turns": []}, {"turns": [system(""), user("Hello"), user(""), system("?")]}]
    assert [len(replies) for replies in shop.predict(dialogs)] == [0, 2]
    assert shop.predict([]) == []


def test_bad_calls_name_the_place_and_the_cause(shop):
    with pytest.raises(InputError, match=r"unknown profile attribute 'tones'.*did you mean 'tone'"):
        shop.start({"tones": "warm"})
    with pytest.raises(InputError, match=r'dialogs\[1\]: turn 1: the field "text" is missing'):
        shop.predict([{"turns": []}, {"turns": [{"speaker": "user"}]}])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-100], "is cut short"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "is damaged"),
        (lambda content: content.replace(b'format\\": 4', b'format\\": 9'), "upgrade parlai_pmem"),
        (lambda content: b"\x80\x04cos\nsystem\n.", "isn't a parlai_pmem model"),
    ],
)
def test_a_bad_model_file_is_refused(shop, tmp_path, damage, message):
    path = tmp_path / "model"
    shop.save(path)
    assert model_file.read_header(path)["format"] == 4
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        Ranker.load(path)


def test_a_category_that_training_never_saw_scores_as_an_average_one():
    """A column with fewer values than these would refuse a new one."""
    rows = [[*row, ["clay", "tin"][n % 2]] for n, row in enumerate(PLANTS.rows)]
    rows += [[f"Moss {n}", "bog", "1", "", f"jar {n // 2}"] for n in range(12)]
    columns = [*PLANTS.columns, "pot"]
    corpus = corpus_of(plant_dialogs(), KnowledgeBase(columns, rows))
    ranker = randomized(corpus, tagger_turns=0)
    ids, table = ranker.policy.featurizer.vocabularies.grounding.ids, ranker.network.G.weight.data
    table[ids["pot=tin"]] = table[ids["pot=clay"]]
    before = ranker.predict(corpus.dialogs("train")[:1])[0]
    ranker.swap_kb(KnowledgeBase(columns, [[*row[:-1], "glass"] for row in rows]))
    assert_same(ranker.predict(corpus.dialogs("train")[:1])[0], before)


def test_a_mismatch_that_training_never_saw_is_hidden_from_the_item_scorer(shop):
    def wishes(light):
        turns = [
            user(f"A plant for {light}"),
            system("api_call", results=["Aloe", "Fig"]),
            system(""),
        ]
        (dialog,) = corpus_of([{"turns": turns}]).dialogs("train")
        return transcript_before(shop, dialog, 2).query().wanted

    assert wishes("full sun") == wishes("half shade")


def test_a_request_that_states_everything_is_not_asked_about_again():
    kb = KnowledgeBase(
        ["name", "light", "pot"], [["Aloe", "sun", "clay"], ["Fern", "shade", "tin"]]
    )
    dialogs = [
        {
            "turns": [
                *(user("A plant, please"), system("Sure."), system("Light?"), user(light)),
                *(system("Pot?"), user(pot), system("Looking."), system(f"api_call {light} {pot}")),
            ]
        }
        for light, pot in [("sun", "clay"), ("shade", "tin"), ("sun", "tin")] * 8
    ]
    replies = (
        trained(corpus_of(dialogs, kb), updates=150).start().send("A plant, please: shade, clay")
    )
    assert [reply.text for reply in replies[:3]] == ["Sure.", "Looking.", "api_call shade clay"]
