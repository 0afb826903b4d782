"""`pmem analyze`: its numbers against the weights and against `predict`, and its page."""

import json
import random
import re
from collections import Counter
from functools import cache
from importlib.resources import files
from xml.etree import ElementTree

import cabs
import pytest
import rankers
import tagging_helpers
import torch
from rankers import PLANTS, corpus_of, plant_dialogs, randomized, system, system_turns, user
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from parlai_pmem.analysis import plots, tagger_attention
from parlai_pmem.analysis.accuracy import outcomes_of
from parlai_pmem.analysis.attention import heaviest
from parlai_pmem.analysis.confusions import confusion_matrix, confusions_in
from parlai_pmem.analysis.groups import MAX_GROUPS, Groups
from parlai_pmem.analysis.matrix import Matrix
from parlai_pmem.analysis.preference import preference_matrices
from parlai_pmem.analysis.ranker_report import explain, unknowns_in
from parlai_pmem.analysis.selection import Selection
from parlai_pmem.analysis.tendency import tendency_matrix
from parlai_pmem.analysis.unknowns import pieces, unknown_attributes, unknown_to_tagger
from parlai_pmem.commands.main import main
from parlai_pmem.dialogs.events import Dialog, Say, Span, UserTurn
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.dialogs.readers.jsonl import parse_dialogs
from parlai_pmem.errors import InputError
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
SCHEME = "prefers-color-scheme"
HOSTILE = '</script><img src=x onerror="document.title=1"> $\\oops{$ {{ 7*7 }} 東京'


@cache
def ranker_called(name):
    return randomized(CORPUS, **RANKERS[name][0])


def explained(ranker, dialogs=DIALOGS[:3]):
    by_dialog = explain(ranker, dialogs)
    return [turn for turns in by_dialog.values() for turn in turns.values()]


def last_turn(ranker, turns, **profile):
    return explained(ranker, parse_dialogs([{"profile": profile, "turns": turns}]))[-1]


def text_of(page):
    return " ".join(re.sub("<[^>]+>", "", page).split())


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
def test_a_wrong_winner_is_compared_with_the_expected_reply(name):
    ranker = ranker_called(name)
    replies = [reply for each in ranker.predict(DIALOGS[:3], alternatives=200) for reply in each]
    labels = [turn.text for dialog in DIALOGS[:3] for _, turn in system_turns(dialog)]
    ranks = set()
    for turn, reply, label in zip(explained(ranker), replies, labels, strict=True):
        assert turn.is_wrong == (reply.text != label) == bool(turn.expected)
        if turn.is_wrong:
            [chance] = [each.probability for each in reply.alternatives if each.text == label]
            assert turn.expected.text == label
            assert turn.expected.probability == pytest.approx(chance, rel=1e-2)
            lead = sum(turn.contenders[0].parts.values()) - sum(turn.expected.parts.values())
            odds = torch.tensor(reply.probability / chance)
            assert lead == pytest.approx(odds.log().item(), abs=1e-2)
            ranks.add(turn.rank)
    assert max(ranks) > 2


OFFERS = ["Snake Plant is 12 euros.", "Boston Fern is 9 euros."]
WRONG_OFFER = [
    user("A plant for shade, by Monday"),
    system("api_call shade Monday", results=["Snake Plant", "Boston Fern"]),
    system(OFFERS[1], candidates=OFFERS),
]


@pytest.mark.parametrize("liking", ["a category", "a number", "the first result"])
def test_a_wrong_item_is_traced_to_its_column_and_profile_value(liking, tmp_path):
    ranker = randomized(CORPUS, preference=False)
    scorer, sizes = ranker.network.items, ranker.policy.featurizer.vocabularies
    for weight in (*scorer.parameters(), ranker.network.G.weight):
        torch.nn.init.zeros_(weight)
    taste = scorer.profile_weights.weight.data[sizes.profile.ids["tone=warm"]]
    if liking == "a category":
        ranker.network.G.weight.data[sizes.grounding.ids["price=12"], 0] = taste[0] = 1
    else:  # of the last 14 features, these are "the highest price" and "no result before it"
        taste[-4 if liking == "a number" else -5] = 1
    turn = last_turn(ranker, WRONG_OFFER, tone="warm")
    choice, by_column = turn.item_choice, liking != "the first result"
    assert turn.cause.name == "item"
    assert [each.cells for each in choice.columns] == list(zip(*PLANTS.rows[:2], strict=True))
    assert [each.lead for each in choice.columns] == pytest.approx([0, 0, 4 * by_column, 0])
    assert choice.lead == pytest.approx(turn.contenders[0].score - turn.expected.score) == 4
    assert choice.deciding_value == ("tone", "warm", 4)

    ranker.save(tmp_path / "model")
    dialog = {"profile": {"tone": "warm"}, "turns": WRONG_OFFER}
    page, _ = analyze(tmp_path / "model", "--dialogs", write_folder(tmp_path / "shop", [dialog]))
    [kind] = [text_of(each) for each in page.split("<details") if "filled wrongly" in each]
    assert ("price decided between the items: 12 against 9" in kind) == by_column
    assert ("places in the dialog decided" in kind) != by_column
    assert "tone: warm pushed most" in kind
    assert "greenco.example" in kind and "ferns.example" in kind
    assert "What to add It chose another item. Add training dialogs" in kind


def test_a_turn_that_could_not_be_given_says_what_was_missing():
    ranker, asking = ranker_called("default"), WRONG_OFFER[:2]
    assert last_turn(ranker, [user("Hello"), system("Shoo!")]).cause.name == "no reply"
    unreturned = last_turn(ranker, [*asking, system("Aloe is 7 euros.")])
    assert (unreturned.cause.name, unreturned.rank) == ("no item", None)
    unsaid = last_turn(ranker, [user("A plant, by Monday"), system("api_call shade Monday")])
    assert unsaid.cause == ("no value", ("light",))


def test_a_barred_call_is_traced_to_a_missed_value_or_a_missed_yes():
    rng = random.Random(0)
    records = [cabs.dialog(rng, "Shall I book it?") for _ in range(30)]
    ranker, turns = randomized(corpus_of(records)), records[0]["turns"]
    calls = [at for at, turn in enumerate(turns) if "call" in turn]
    assert last_turn(ranker, [user("A cab"), turns[calls[0]]]).cause[0] == "no value"
    unsure = [*turns[: calls[-1] - 1], user("Hmm, let me think"), turns[calls[-1]]]
    assert last_turn(ranker, unsure).cause == ("no consent", ("book",))


@pytest.mark.parametrize("name", ["default", "paper"])
def test_words_and_values_that_training_never_had_are_marked(name):
    said = tagging_helpers.user("A zebra plant for shade, by ", ("Doomsday", "day"), " 42")
    [dialog] = parse_dialogs([{"turns": [said], "profile": {"Tone": "warm", "pet": "cat"}}])
    ranker = ranker_called(name)
    found = [each[2:] for each in unknowns_in(ranker, [dialog])[dialog][0]]
    assert found[:2] == [("word", "zebra"), ("value" if name == "default" else "word", "Doomsday")]
    assert unknown_attributes(ranker.policy.featurizer, dialog.profile) == ["pet"]
    assert unknown_attributes(ranker.policy.featurizer, {"tone": "rude"}) == ["tone"]


def test_marks_keep_their_places_among_a_taggers_spans():
    text, spans = "A table in Oslo or La Paz zzz", [Span("city", 11, 15), Span("city", 19, 25)]
    unknowns = unknown_to_tagger(tagging_helpers.trained().vocabulary, text, spans)
    shown = "".join(f"<{kind} {t}>" if kind else t for t, kind in pieces(text, unknowns, spans))
    assert shown == "A table in [Oslo](city) <word or> [<value La Paz>](city) <word zzz>"


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_global_memory_shows_only_what_training_had(name):
    ranker = randomized(CORPUS, **RANKERS[name][0])
    ids = ranker.policy.featurizer.vocabularies.utterance.ids
    ranker.network.A.weight.data[ids["whello"]] = 10
    entries = last_turn(ranker, [user("Hello zebra"), system("Yes?")]).attention["global memory"]
    assert max(entries, key=lambda each: each.weights[0])[:2] == ("user's words", "hello")


def test_the_row_of_the_others_holds_them():
    weights = torch.linspace(1, 2, 12)[:, None] / 18
    others = heaviest(weights, lambda at: (str(at), ""), folded=4)[-1]
    assert [each.source for each in others.within] == ["2", "3", "4", "5", "2 more"]
    assert total_weights(others.within) == pytest.approx(others.weights)


@pytest.mark.parametrize(
    ("cells", "logarithmic", "ticks"),
    [([0, 250], True, {"0", "1", "10", "100"}), ([0.5, 0.5], False, {"0", "1"})],
)
def test_a_heat_map_has_a_scale(cells, logarithmic, ticks):
    matrix = Matrix(["a"], ["b", "c"], [cells])
    svg = plots.heat_map(matrix, "rows", "columns", "Spans", lambda _: "", logarithmic).svg
    assert {"Spans", *ticks} <= set(ElementTree.fromstring(svg).itertext())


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
    assert turn.attention["profile memory"] == [("tone", DIALOGS[0].profile["tone"], [1, 1], ())]
    sources = {each.source for each in turn.attention["global memory"]}
    assert sources <= {"user's words", "system", "others"}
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


@pytest.mark.parametrize(
    ("ids", "fifth"), [("3 4 5 6 7 8", "5"), ("5 b c d e f", "e"), ("5 5 5 5 9 5", "9")]
)
def test_the_dialog_that_is_asked_for_has_that_name_on_the_page(ids, fifth, tmp_path):
    ranker_called("memn2n").save(tmp_path / "model")
    dialogs = [{"id": id, "turns": [user(f"I am {id}"), system("Yes?")]} for id in ids.split()]
    folder = write_folder(tmp_path / "shop", dialogs)
    page, _ = analyze(tmp_path / "model", "--dialogs", folder, "--dialog", 5)
    [shown] = map(text_of, re.findall("<article.*?</article>", page, re.DOTALL))
    assert shown.startswith("Dialog 5 ")
    assert f"I am {fifth}" in shown


def test_where_ids_are_numbers_a_position_names_no_dialog():
    with pytest.raises(InputError, match="they go by their ids, such as 70"):
        Selection("it", [Dialog((), id="70"), Dialog((), id="80")], 9, ["1"])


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
    assert page.count("What to add") == page.count("×</b> <span>") > 0  # noqa: RUF001
    assert not {"tendency", "preference"} & numbers.keys()


def test_a_tagger_is_scored_only_on_dialogs_that_mark_spans(tmp_path):
    tagging_helpers.trained().save(tmp_path / "model")
    turns = [tagging_helpers.user("A table in ", ("Oslo", slot)) for slot in ("city", "time")]
    marked = write_folder(tmp_path / "marked", [{"turns": [turn]} for turn in turns])
    page, numbers = analyze(tmp_path / "model", "--dialogs", marked)
    assert numbers["slot_f1"] == 0.5
    assert numbers["confusions"]["cells"] == [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert page.count("The model tagged") == 1
    assert "Add training turns that mark such values as time and others as city" in text_of(page)

    plain = write_folder(tmp_path / "plain", [{"turns": [user("A table in Oslo")]}])
    page, numbers = analyze(tmp_path / "model", "--dialogs", plain)
    assert numbers == {}
    assert "A table in [Oslo](city)" in page
    assert "The model tagged" not in page
    assert "None were found" not in page and "#mistakes" not in page
    assert "no mistake can be told" in page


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


def emulate(browser, what, **settings):
    browser.execute_cdp_cmd(f"Emulation.set{what}", settings)


@pytest.fixture
def phone(browser):
    """Chromium's window can't be this narrow."""
    size = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    emulate(browser, "DeviceMetricsOverride", **size)
    yield browser
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    emulate(browser, "EmulatedMedia", features=[])


@pytest.mark.parametrize("kind", ["ranker", "tagger"])
def test_on_a_phone_and_by_keyboard_the_page_works_and_text_stays_text(kind, phone, tmp_path):
    browser = phone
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

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()

    script = browser.execute_script
    browser.get((tmp_path / "model.analysis/index.html").as_uri())
    assert shown() == ["dialog-1"]
    script("document.getElementById('next').focus()")
    press(Keys.ENTER * 5)
    assert shown() == ["dialog-6"]
    press(Keys.UP * 4)  # the last press disabled the button, so the list has the focus
    assert shown() == ["dialog-2"]
    link = browser.find_element(By.CSS_SELECTOR, "#mistakes a")
    linked = link.get_attribute("href").partition("#")[2].rpartition("-")[0]
    if linked == "dialog-2":  # random weights decide which mistake comes first
        browser.find_element(By.ID, "next").click()
    link.send_keys(Keys.ENTER)
    WebDriverWait(browser, 5).until(lambda _: shown() == [linked])
    assert browser.find_element(By.CSS_SELECTOR, "li:target dl").is_displayed()
    assert script("return document.activeElement.matches('li:target summary')")
    if kind == "tagger":
        script("location.hash = 'dialog-1-3'")
        WebDriverWait(browser, 5).until(lambda _: shown() == ["dialog-1"])
        row = browser.find_element(By.CSS_SELECTOR, "li:target .folded")
        assert not row.is_displayed()
        press(Keys.TAB, Keys.TAB, Keys.ENTER)
        assert row.is_displayed()

    script("location.hash = 'dialog-1'")
    WebDriverWait(browser, 5).until(lambda _: shown() == ["dialog-1"])
    script("for (const each of document.querySelectorAll('details')) each.open = true")
    assert HOSTILE in browser.find_element(By.ID, "dialog-1-1").text
    assert script("return [...document.images].map(each => each.naturalWidth > 0)") == [True] * (
        2 if kind == "ranker" else 1
    )
    assert script("return document.scripts.length") == 1
    assert script("return document.documentElement.scrollWidth") <= 360
    links = script("return [...document.links].map(each => each.getAttribute('href'))")
    beside = {each.name for each in (tmp_path / "model.analysis").iterdir()} - {"index.html"}
    assert {each for each in links if not each.startswith("#")} == beside

    shared = files("parlai_pmem.serving").joinpath("static/page.css").read_text()
    for at, scheme in enumerate(["light", "dark"]):
        emulate(browser, "EmulatedMedia", features=[{"name": SCHEME, "value": scheme}])
        for color in ("page", "card", "ink", "faint", "mine", "red"):
            used = script(f"return getComputedStyle(document.body).getPropertyValue('--{color}')")
            assert used == re.findall(f"--{color}: (#\\w+)", shared)[at]
    assert browser.get_log("browser") == []
