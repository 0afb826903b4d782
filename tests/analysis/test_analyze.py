"""`pmem analyze`: its numbers against the weights and against `predict`, and its page."""

import json
from collections import Counter
from functools import cache
from xml.etree import ElementTree

import pytest
import rankers
import tagging_helpers
import torch
from rankers import PLANTS, corpus_of, plant_dialogs, randomized, system, system_turns, user
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from parlai_pmem.analysis import tagger_attention
from parlai_pmem.analysis.accuracy import outcomes_of
from parlai_pmem.analysis.confusions import confusion_matrix, confusions_in
from parlai_pmem.analysis.groups import MAX_GROUPS, Groups
from parlai_pmem.analysis.preference import preference_matrices
from parlai_pmem.analysis.ranker_attention import MemoryReader
from parlai_pmem.analysis.ranker_report import explain
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tendency import tendency_matrix
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.events import Dialog, Say, Span, UserTurn
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.ranking.inputs.vocabulary import unpack

UNGROUNDED = {"grounding": False, "time_features": "index"}
NO_PROFILE = {"profile_embedding": False, "tendency_weights": False}
PLAIN = UNGROUNDED | NO_PROFILE | {"global_memory": False, "preference": False}
RANKERS = {
    "default": ({}, ["context", "profile", "global memory", "grounding", "preference"]),
    "paper": (
        UNGROUNDED | {"mentioned": "graded"},
        ["context", "profile", "global memory", "preference"],
    ),
    "memn2n": (PLAIN | {"profile_words": "utterance"}, ["context"]),
    "split": (PLAIN | {"profile_words": "split"}, ["context", "profile"]),
    "embeddings": (PLAIN | {"context_attention": False}, ["context"]),
}
CORPUS = corpus_of(plant_dialogs(), PLANTS)
DIALOGS = CORPUS.dialogs("test")
HOSTILE = '</script><img src=x onerror="document.title=1"> $\\oops{$ {{ 7*7 }} 東京'


@cache
def ranker_called(name):
    return randomized(CORPUS, **RANKERS[name][0])


def explained(ranker, dialogs=DIALOGS[:3]):
    by_dialog = explain(ranker, dialogs, MemoryReader(ranker, DIALOGS))
    return [turn for turns in by_dialog.values() for turn in turns.values()]


def total_weights(entries):
    return torch.tensor([each.weights for each in entries]).sum(0).tolist()


def write_folder(folder, dialogs, kb=""):
    folder.mkdir()
    for split in ("train", "valid", "test"):
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, dialogs)))
    if kb:
        (folder / "kb.csv").write_text(kb, encoding="utf-8")
    return folder


def analyze(model, *arguments):
    assert main(["analyze", *map(str, (model, *arguments))]) == 0
    folder = model.with_suffix(".analysis")
    return (folder / "index.html").read_text(), json.loads((folder / "numbers.json").read_text())


@pytest.mark.parametrize("name", RANKERS)
def test_the_parts_sum_to_the_scores_that_predict_gives(name):
    ranker = ranker_called(name)
    replies = [reply for each in ranker.predict(DIALOGS[:3]) for reply in each]
    for turn, reply in zip(explained(ranker), replies, strict=True):
        winner, runner_up = turn.contenders
        assert [winner.text, runner_up.text] == [reply.text, reply.alternatives[0].text]
        assert list(winner.parts) == RANKERS[name][1]
        assert sum(winner.parts.values()) == pytest.approx(winner.score, abs=1e-4)
        odds = torch.tensor(reply.probability / reply.alternatives[0].probability)
        lead = sum(winner.parts.values()) - sum(runner_up.parts.values())
        assert lead == pytest.approx(odds.log().item(), abs=1e-3)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_preference_is_credited_with_its_bias_and_no_more(name):
    def preferences(ranker):
        return [
            abs(c.parts["preference"]) for t in explained(ranker, DIALOGS) for c in t.contenders
        ]

    ranker = randomized(CORPUS, **RANKERS[name][0])
    torch.nn.init.constant_(ranker.network.E.weight[1:], 50)
    assert max(preferences(ranker)) == pytest.approx(100, abs=1e-3)  # for a name and a price
    torch.nn.init.zeros_(ranker.network.E.weight)
    assert max(preferences(ranker)) == 0


def test_turns_with_candidates_of_their_own_are_ranked_among_them():
    turns = UserTurn("Hello"), Say("Shoo!", candidates=("Shoo!",))
    only, unknown = explained(ranker_called("default"), [Dialog((*turns, Say("Shoo!")))])
    assert ([each.text for each in only.contenders], only.is_wrong) == (["Shoo!"], False)
    assert (unknown.rank, unknown.is_wrong) == (None, True)


@pytest.mark.parametrize("memory_size", [250, 3])
def test_attention_is_shown_on_the_utterance_that_got_it(memory_size):
    ranker = randomized(CORPUS, memory_size=memory_size, **RANKERS["memn2n"][0])
    words, weights = (
        ranker.policy.featurizer.vocabularies.utterance.ids,
        ranker.network.A.weight.data,
    )
    weights[words["wgrows"]] = weights[words["wtake"]] = 10
    dialog = next(dialog for dialog in DIALOGS if dialog.turns[-2].text == "Who grows it?")
    entries = explained(ranker, [dialog])[-1].attention["context memory"]
    first_hop = {(each.source, each.text): each.weights[0] for each in entries}
    assert first_hop["6. user", "I'll take it"] == pytest.approx(1)


def test_every_memory_has_named_entries_whose_weights_sum_to_one():
    turn = explained(randomized(CORPUS, profile_words="split", hops=2))[0]
    assert turn.attention["profile memory"] == [("tone", DIALOGS[0].profile["tone"], [1, 1])]
    assert {each.source for each in turn.attention["global memory"]} <= {"user", "system", "others"}
    for entries in turn.attention.values():
        assert total_weights(entries) == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_figure_3_has_the_mean_of_equation_4s_weights(name):
    ranker = ranker_called(name)
    network, featurizer = ranker.network, ranker.policy.featurizer

    def mean_weight(tone, heard_by):
        profile = network.P.weight[featurizer.profile_ids([tone])].sum(0)
        turns = [t for d in DIALOGS if d.profile["tone"] == heard_by for _, t in system_turns(d)]
        templates = (featurizer.reader.candidate(turn.text).template for turn in turns)
        bags = (featurizer.response(t) for t in templates if t in ranker.policy.candidates.numbers)
        responses = torch.stack([network.W.weight[list(unpack(bag))].sum(0) for bag in bags])
        return (responses @ profile).sigmoid().mean().item()

    for table in (network.P, network.W):
        table.weight.data[0] = 0  # padding
    outcomes = list(outcomes_of(ranker, DIALOGS))
    matrix = tendency_matrix(ranker, Groups(featurizer, outcomes), outcomes)
    assert matrix.rows == matrix.columns == ["brief", "warm"]
    for tone, row in zip(matrix.rows, matrix.cells, strict=True):
        assert row == pytest.approx([mean_weight(tone, each) for each in matrix.columns], abs=1e-5)


def test_dialogs_are_grouped_by_the_attributes_that_responses_depend_on():
    dialogs = [
        {
            "profile": {"a": at % 2, "tone": at % 3, "sex": at % 5 < 2, "name": at},
            "turns": [*map(system, [f"Hello {'xyz'[at % 3]}", f"Bye {at % 5 < 2}", f"No. {at}"])],
        }
        for at in range(120)
    ]
    ranker = randomized(corpus := corpus_of(dialogs), **PLAIN)
    outcomes = list(outcomes_of(ranker, corpus.dialogs("test")))
    assert Groups(ranker.policy.featurizer, outcomes).attributes == ["tone", "sex"]
    assert len(Groups(ranker.policy.featurizer, outcomes, ["name"]).largest) == MAX_GROUPS


def test_figure_4_is_the_last_grade_over_whole_profiles_and_spoken_columns():
    dialogs = plant_dialogs()
    for at, dialog in enumerate(dialogs):
        dialog["profile"]["pet"] = ("cat", "dog")[at % 2]
    ranker = randomized(corpus_of(dialogs, PLANTS), **RANKERS["paper"][0])
    ids, weights = ranker.policy.featurizer.vocabularies.profile.ids, ranker.network.E.weight.data
    weights[:, -4:] = 0
    weights[ids["tone=warm"], -4:] = torch.tensor([3.0, 9, 0, -2])
    weights[ids["pet=cat"], -1] = 10  # so the supplier has 8 with a cat, and 0 with a dog
    assert preference_matrices(ranker)["tone"] == (
        ["brief", "warm"],
        ["name", "price", "supplier"],
        [[0, 0, 1], pytest.approx([0.6, 0, 0.8])],
    )
    assert preference_matrices(ranker, ["tone"], ["name"])["tone"].cells == [[0], [1]]


def test_each_span_counts_once_among_the_confusions():
    expected = [Span("a", 0, 2), Span("a", 3, 6), Span("a", 7, 12), Span("b", 13, 15)]
    given = [Span("a", 0, 2), Span("a", 4, 6), Span("c", 7, 8), Span("b", 8, 12)]
    assert list(confusions_in(expected, given)) == [
        ("a", "a"),
        ("a", "(other bounds)"),
        ("a", "b"),
        ("b", "(no span)"),
        ("(no span)", "c"),
    ]
    matrix = confusion_matrix(Counter({(f"s{n}", "(no span)"): n for n in range(100)}))
    assert matrix.rows[-3:] == ["s99", "(other slots)", "(no span)"]
    assert sum(map(sum, matrix.cells)) == sum(range(100))


@pytest.mark.parametrize(
    ("name", "readable"),
    [
        ("default", ["3. user six", "5. user ten", "4. system request(b)", "6. system bye()"]),
        ("pre_ls", ["6. system bye()"]),
        ("mns_s", ["3. user six", "5. user ten", "4. system And the b?", "6. system Bye"]),
        ("lstm", []),
    ],
)
def test_a_word_attends_to_what_its_memories_can_reach(name, readable):
    asks, bye = tagging_helpers.asks, system("Bye", acts={"bye": []})
    turns = [user("Hi"), asks("a"), user("six"), asks("b"), user("ten"), bye, user("Thank you")]
    [dialog] = parse_dialogs([{"turns": turns}])
    options = tagging_helpers.preset(name) | {"memory_turns": 2}
    tagger = tagging_helpers.train(corpus_of(tagging_helpers.bookings(4)), 0, **options)
    last = tagger_attention.explain(tagger, dialog)[6]
    assert last.words == ["Thank", "you"]
    entries = [entry for memory in last.attention.values() for entry in memory]
    assert [f"{each.source} {each.text}" for each in entries] == readable
    for memory in last.attention.values():
        assert total_weights(memory) == pytest.approx([1, 1])


def test_a_large_split_is_sampled_and_any_of_its_dialogs_can_be_shown():
    dialogs = [Dialog((UserTurn("x" * 9000),), id=f"id{at}") for at in range(1000)]
    selection = Selection("it", dialogs, 50)
    assert len(set(selection.measured)) == 50
    assert selection.measured != dialogs[:50]
    assert dialogs[900] in (shown := selection.shown([dialogs[900]]))
    assert len(shown) == 7
    assert Selection("it", dialogs, 50, ["id7", "7", "8"]).shown([]) == [dialogs[7], dialogs[6]]


def test_the_installed_command_finds_the_task_in_the_opt_file(shell):
    ranker = ranker_called("default")
    ranker.save(shell.folder / "shop")
    (shell.folder / "shop.opt").write_text('{"task": "response_ranking:demo"}')
    shell.run("pmem", "analyze", "shop", "--max-dialogs", 3, "--dialog", 2, "--out", "here")
    page = " ".join((shell.folder / "here/index.html").read_text().split())
    assert "the test split of response_ranking:demo: a random 3 of" in page
    assert page.count("<article") == page.count('<article id="dialog-2"') == 1
    assert (shell.folder / "here/preference.png").read_bytes().startswith(b"\x89PNG")


def test_accuracy_and_mistakes_are_those_of_predict(tmp_path):
    records = [{"turns": dialog["turns"]} for dialog in plant_dialogs()]  # no profile, no kb.csv
    corpus = read_folder(write_folder(tmp_path / "shop", records))
    ranker = rankers.trained(corpus, updates=8, embedding_size=16)
    ranker.save(tmp_path / "model")
    page, numbers = analyze(tmp_path / "model", "--dialogs", tmp_path / "shop")
    pairs = rankers.outcomes(ranker, corpus.dialogs("test"))
    assert 0 < numbers["accuracy"] == pytest.approx(rankers.accuracy(pairs))
    wrong = sum(label == "Yes?" != reply for label, reply in pairs)
    turns = corpus.responses("test").count("Yes?")
    assert numbers["by_template"]["Yes?"] == {"turns": turns, "wrong": wrong}
    assert "in place of" in page
    assert not {"tendency", "preference"} & numbers.keys()


def test_a_tagger_is_scored_only_on_dialogs_that_mark_spans(tmp_path):
    tagging_helpers.trained().save(tmp_path / "model")
    turns = [tagging_helpers.user("A table in ", ("Oslo", slot)) for slot in ("city", "time")]
    marked = write_folder(tmp_path / "marked", [{"turns": [turn]} for turn in turns])
    page, numbers = analyze(tmp_path / "model", "--dialogs", marked)
    assert numbers["slot_f1"] == 0.5
    assert numbers["confusions"]["cells"] == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert page.count("The model tagged") == 1

    plain = write_folder(tmp_path / "plain", [{"turns": [user("A table in Oslo")]}])
    page, numbers = analyze(tmp_path / "model", "--dialogs", plain)
    assert numbers == {}
    assert "A table in [Oslo](city)" in page
    assert "The model tagged" not in page


def test_a_folders_changed_knowledge_base_is_the_one_in_use(tmp_path):
    ranker_called("default").save(tmp_path / "model")
    kb = "name,light,price,supplier\nCactus,full sun,3,cacti.example\n"
    folder = write_folder(tmp_path / "shop", [{"turns": [system("Cactus is 3 euros.")]}], kb)
    _, numbers = analyze(tmp_path / "model", "--dialogs", folder)
    assert list(numbers["by_template"]) == ["{item.name} is {item.price} euros."]


def test_a_model_without_dialogs_gets_figure_4_and_says_what_is_missing(tmp_path, capsys):
    ranker_called("paper").save(tmp_path / "model")
    (tmp_path / "model.opt").write_text('{"task": "response_ranking"}')
    page, numbers = analyze(tmp_path / "model", "--columns", "Supplier,name")
    assert list(numbers) == ["preference"]
    assert numbers["preference"]["tone"]["columns"] == ["supplier", "name"]
    assert "give --dialogs DIR" in page
    assert "give --dialogs DIR" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nope", "nope: no such model file"),
        ("model", "model.opt: can't be read as JSON"),
        ("model --dialogs nowhere", "nowhere: no such folder"),
        ("model --dialogs shop --by tones", "--by: unknown name 'tones' (the model has tone); did"),
        ("model --dialogs shop --columns light", "--columns: unknown name 'light'"),
        ("model --dialogs shop --dialog 25", "--dialog '25': no dialog of the test split of shop"),
        ("model --dialogs shop -t response_ranking:demo", "-t response_ranking:demo: has dialogs"),
        ("model --dialogs mute", "the test split of mute: has no system turns"),
        ("model -t nonsense", "-t nonsense: ParlAI can't load it"),
        ("model -t #nonsense", "-t #nonsense: ParlAI can't load it"),
        ("model -t response_ranking", "-t response_ranking: needs --dialogs DIR"),
        ("model --dialogs shop --out model", "model/preference.svg: can't be written"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ranker_called("default").save("model")
    (tmp_path / "model.opt").write_text("[")
    write_folder(tmp_path / "shop", plant_dialogs())
    write_folder(tmp_path / "mute", [{"turns": [user("Hello?")]}])
    assert main(["analyze", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {message}")


@pytest.mark.parametrize("kind", ["ranker", "tagger"])
def test_in_a_browser_users_text_stays_text_and_dialogs_can_be_stepped(kind, browser, tmp_path):
    name = "_<b>$\\x{$\a"  # of an attribute, a column and a slot
    dialogs = [
        {
            "id": HOSTILE,
            "profile": {name: f"{at % 2}{name}{HOSTILE}"},
            "turns": [
                tagging_helpers.user(("Fig", name), " ", HOSTILE),
                system(f"Fig is at figs.example. {HOSTILE}", acts={"<i>": [name]}),
                user(f"{'Well, ' * at}thanks"),
                system("Bye" if at else f"Never learnt: {HOSTILE}"),
            ],
        }
        for at in range(6)
    ]
    kb = f"name,{name}\nFig,figs.example\nAloe,aloes.example\n"
    corpus = read_folder(write_folder(tmp_path / "data", dialogs, kb))
    model = randomized(corpus) if kind == "ranker" else tagging_helpers.train(corpus, 0)
    model.save(tmp_path / "model")
    analyze(tmp_path / "model", "--dialogs", tmp_path / "data")
    plots = list(tmp_path.glob("model.analysis/*.svg"))
    assert all("_<b>$\\x{$" in "".join(ElementTree.parse(p).getroot().itertext()) for p in plots)

    def shown():
        articles = browser.find_elements(By.TAG_NAME, "article")
        return [each.get_attribute("id") for each in articles if each.is_displayed()]

    browser.set_window_size(500, 800)
    browser.get((tmp_path / "model.analysis/index.html").as_uri())
    assert shown() == ["dialog-1"]
    browser.find_element(By.ID, "next").click()
    assert shown() == ["dialog-2"]
    link = browser.find_element(By.CSS_SELECTOR, "#mistakes a")
    linked = link.get_attribute("href").partition("#")[2].rpartition("-")[0]
    if linked == "dialog-2":  # random weights decide which mistake comes first
        browser.find_element(By.ID, "next").click()
    link.click()
    WebDriverWait(browser, 5).until(lambda _: shown() == [linked])
    assert browser.find_element(By.CSS_SELECTOR, "li:target dl").is_displayed()

    script = browser.execute_script
    script("location.hash = 'dialog-1'")
    WebDriverWait(browser, 5).until(lambda _: shown() == ["dialog-1"])
    script("for (const each of document.querySelectorAll('details')) each.open = true")
    assert HOSTILE in browser.find_element(By.ID, "dialog-1-1").text
    assert script("return [...document.images].map(each => each.naturalWidth > 0)") == [True] * (
        2 if kind == "ranker" else 1
    )
    assert script("return document.scripts.length") == 1
    assert script("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []
