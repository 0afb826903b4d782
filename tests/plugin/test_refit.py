"""A saved model also learns from the held-out dialogs, and no score is passed off as unseen."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import tagging_helpers
from domains import write_jsonl
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel
from parlai.utils import logging
from rankers import system, user

from parlai_pmem import Assistant, Ranker, Tagger
from parlai_pmem.assistant import training
from parlai_pmem.dialogs.readers.folder import read_folder
from parlai_pmem.model_header import read_header
from parlai_pmem.plugin import cell
from parlai_pmem.plugin.agents import ssdmn
from parlai_pmem.trainer import Trainer

SHOP = "-t response_ranking --dialogs shop"
WORDS = [first + second for first in ("ka", "lo", "mi", "nu", "pe") for second in "bdfgrstz"]
MODEL, VALIDATED = Path("model"), Path("model.validated")


def write_shop(words):
    """Each dialog has a reply of its own."""
    dialogs = [{"turns": [user(word), system(f"It is {word[::-1]}.")]} for word in words]
    write_jsonl(Path("shop/train.jsonl"), dialogs)


@pytest.fixture(autouse=True)
def _shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop").mkdir()
    write_shop(WORDS)


@pytest.fixture
def warnings(monkeypatch):
    monkeypatch.setattr(logging, "warning", (told := []).append)
    return told


@pytest.fixture
def trainers(monkeypatch):
    made, make = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda new, of: made.append(new) or make(new, of))
    return made


def train(flags="-tstep 2"):
    common = f"-m pmem {SHOP} -mf model --min-dialogs 1 --tagger-turns 0 -lr 0.02"
    TrainModel.main(*f"{common} {flags}".split())
    return json.loads(Path("model.trainstats").read_text())


def accuracy(flags):
    return float(EvalModel.main(*f"{SHOP} {flags}".split())["accuracy"])


def test_the_saved_model_knows_what_was_held_out_and_the_scores_do_not(warnings):
    stats = train("-tstep 30")
    assert stats["final_valid_report"]["accuracy"] == stats["final_test_report"]["accuracy"] == 0
    assert accuracy("-mf model.validated -dt test") == 0
    assert accuracy("-mf model -dt train:evalmode") > 0
    assert not warnings
    assert accuracy("-mf model -dt test") > 0
    assert "model has learnt from the dialogs held out of shop for test" in warnings.pop()
    assert Ranker.load(MODEL).thresholds == Ranker.load(VALIDATED).thresholds

    write_shop([*WORDS, *(word * 2 for word in WORDS)])
    accuracy("-mf model")
    assert "If the dialogs held out of shop were in it" in warnings.pop()
    write_jsonl(Path("shop/test.jsonl"), [{"turns": [user("hello"), system("Hello.")]}])
    accuracy("-mf model -dt test")
    assert not warnings


def test_it_takes_as_many_updates_as_the_best_model_did(trainers):
    stats = train("-vstep 2 -vp 2 --validation-share-agent true")
    first, second = trainers
    assert second.updates == stats["train_reports"][0]["total_train_updates"] < first.updates


def test_training_resumes_from_the_validated_model(trainers):
    train("-tstep 15")
    assert train("-tstep 30")["final_test_report"]["accuracy"] == 0
    first, _, resumed, last = trainers
    assert last.updates == first.updates + resumed.updates
    train("-tstep 31 --refit false")
    assert Ranker.load(MODEL).config.refitted_on is None
    assert not VALIDATED.exists()


def test_a_resumed_run_that_finds_nothing_better_leaves_both_files(trainers):
    train("-vstep 2 -vp 1")
    before = MODEL.read_bytes(), VALIDATED.read_bytes()
    train("-vstep 2 -vp 1")
    assert (MODEL.read_bytes(), VALIDATED.read_bytes()) == before
    assert len(trainers) == 3


def test_an_interrupted_refit_leaves_the_validated_model_and_is_done_again(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "scale_step_size", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train("-vstep 2 -vp 1")
    assert Path("model.test").exists()
    validated = MODEL.read_bytes()
    train("-vstep 2 -vp 1 -lr 9")
    assert VALIDATED.read_bytes() == validated != MODEL.read_bytes()
    assert Ranker.load(MODEL).config.learningrate == 0.02


def test_a_refitted_model_is_not_trained_on_and_scored_by_what_it_has_learnt(warnings):
    train()
    with pytest.raises(SystemExit, match=r"use model\.validated if you have it"):
        train("-tstep 2 --init-model model -mf other")
    train("-tstep 2 --init-model model.validated -mf other")
    assert "only a model that was trained from scratch is refitted" in warnings[-1]
    VALIDATED.unlink()
    with pytest.raises(SystemExit, match="model: has learnt from the dialogs held out of shop"):
        train()


@pytest.mark.parametrize("cause", ["option", "size", "own splits"])
def test_there_is_no_refit_where_it_is_not_wanted(cause, monkeypatch, trainers):
    if cause == "size":
        monkeypatch.setattr("parlai_pmem.dialogs.corpus.REFIT_BELOW", len(WORDS))
    for split in ("valid", "test") if cause == "own splits" else ():
        Path(f"shop/{split}.jsonl").write_text(Path("shop/train.jsonl").read_text())
    train(f"-tstep 2 --refit {cause != 'option'}")
    assert len(trainers) == 1
    assert not VALIDATED.exists()


def test_a_leaderboard_scores_a_model_that_is_not_refitted():
    cell._train(
        SimpleNamespace(
            train=f"-m pmem {SHOP} -tstep 2 --min-dialogs 1".split(), seed=0, model=MODEL
        )
    )
    assert Ranker.load(MODEL).config.refitted_on is None


def test_a_folders_own_split_is_never_learnt_from():
    write_jsonl(Path("shop/test.jsonl"), [{"turns": [user("hello"), system("Hello.")]}])
    whole = read_folder("shop").with_held_out()
    assert sorted(dialog.turns[0].text for dialog in whole.dialogs("train")) == WORDS


def test_the_tagger_is_refitted_along_its_plan(monkeypatch, trainers, warnings):
    monkeypatch.setattr(ssdmn.SsdmnAgent, "schedule", ssdmn.SCHEDULE._replace(planned_steps=10))
    turns = [tagging_helpers.user("to ", (word, f"slot_{word}")) for word in WORDS]
    write_jsonl(Path("shop/train.jsonl"), [{"turns": [turn]} for turn in turns])
    task = "-t slot_tagging --dialogs shop -mf model"
    TrainModel.main(*f"-m ssdmn {task} --min-dialogs 1".split())
    slots = [len(Tagger.load(path).vocabulary.slots) for path in (VALIDATED, MODEL)]
    assert slots[0] < slots[1] == len(WORDS)
    last = trainers[-1]
    assert last.updates == read_header(VALIDATED)["training"]["updates"]
    assert last.optimizer.param_groups[0]["lr"] < last.full_rates[0] / 2
    EvalModel.main(*task.split())
    assert "model has learnt from the dialogs held out of shop for valid" in warnings[-1]


@pytest.mark.parametrize("refit", [True, False])
def test_python_refits_too_and_its_file_says_so(refit, monkeypatch, trainers, warnings):
    monkeypatch.setattr(training, "SCHEDULE", training.SCHEDULE._replace(steps=30, patience=1))
    options = {"min_dialogs": 1, "tagger_turns": 0, "learningrate": 0.02}
    Assistant.train("shop", refit=refit, **options).save(MODEL)
    assert (accuracy("-mf model -dt test") > 0) == refit
    assert len(warnings) == len(trainers) - 1 == refit
