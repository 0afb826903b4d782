"""`-t response_ranking:clinc150` and `:banking77`, on made-up questions in their layout."""

import pytest
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.core.worlds import create_task_agent_from_taskname
from parlai.scripts.train_model import TrainModel

from parlai_pmem.dialogs.events import Say, UserTurn
from parlai_pmem.dialogs.readers.questions import OUT_OF_SCOPE, read_questions
from parlai_pmem.errors import InputError

QUESTIONS = {"my kite is gone": "lost_kite", "is it windy": "wind_speed"}
STRAY = {"sing to me": "oos", "who won": "oos"}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "data" / "people" / "questions"
    copies = {"train": 12, "train_5": 5, "train_10": 10, "valid": 1, "test": 2}
    parts = {
        f"{corpus}/{part}": [*QUESTIONS.items()] * count
        for corpus in ("CLINC150", "BANKING77")
        for part, count in copies.items()
    }
    parts |= {f"CLINC150/oos/{part}": [*STRAY.items()] for part in ("train", "valid", "test")}
    for part, rows in parts.items():
        (folder / part).mkdir(parents=True)
        for name, lines in zip(("seq.in", "label"), zip(*rows, strict=True), strict=True):
            (folder / part / name).write_text("".join(f"{line}\n" for line in lines))
    (folder / ".built").write_text("today")
    return folder


def teacher_of(task, split):
    opt = ParlaiParser().parse_args(["-t", f"response_ranking:{task}", "-dt", split])
    return create_task_agent_from_taskname(opt)[0]


def scores(teacher, replies):
    for _ in range(teacher.num_examples()):
        teacher.observe(Message(replies[teacher.act()["text"]]))
    return {name: metric.value() for name, metric in teacher.report().items()}


def test_only_held_out_splits_have_out_of_scope_questions(folder):
    corpus = read_questions(folder / "CLINC150", None)
    assert corpus.dialogs("train")[0].turns == (UserTurn("my kite is gone"), Say("lost kite"))
    counts = [corpus.responses(split).count(OUT_OF_SCOPE) for split in ("train", "valid", "test")]
    assert counts == [0, 2, 2]


@pytest.mark.parametrize("name", ["clinc150", "banking77"])
@pytest.mark.parametrize(("suffix", "size"), [("", 24), (":5", 10), (":10", 20)])
def test_a_suffix_chooses_the_training_split(folder, name, suffix, size):
    assert teacher_of(name + suffix, "train").num_examples() == size


def test_declining_is_scored_apart_from_ranking(folder):
    ranked = ["lost kite", "wind speed"]
    replies = {
        "my kite is gone": {"text": "lost kite", "text_candidates": ranked},
        "is it windy": {"text": "wind speed", "text_candidates": ranked[::-1], "declined": True},
        "sing to me": {"text": "lost kite", "text_candidates": ranked, "declined": True},
        "who won": {"text": "lost kite", "text_candidates": ranked, "declined": False},
    }
    expected = {"accuracy": 1, "hits@1": 1, "answered_accuracy": 0.5}
    clinc, banking = (scores(teacher_of(t, "test"), replies) for t in ("clinc150", "banking77"))
    assert clinc.items() >= {**expected, "oos_recall": 0.5}.items()
    assert banking.items() >= expected.items()
    assert "oos_recall" not in banking


@pytest.mark.parametrize("suffix", ["7", "0", "five", "5:5"])
def test_a_bad_suffix_is_told_the_good_ones(folder, suffix):
    with pytest.raises(SystemExit, match=r"clinc150:5 or response_ranking:clinc150:10 for"):
        teacher_of(f"clinc150:{suffix}", "train")


def test_an_unknown_teacher_is_told_of_both():
    with pytest.raises(SystemExit, match=r"clinc150, response_ranking:banking77"):
        teacher_of("clinc", "train")


def test_each_question_needs_a_label(folder):
    (folder / "BANKING77/valid/label").write_text("lost_kite\n")
    with pytest.raises(InputError, match=r"label: has 1 lines, but .*seq.in has 2"):
        read_questions(folder / "BANKING77", 5).dialogs("valid")


def test_the_rankers_own_metrics_leave_out_of_scope_questions_out(folder, tmp_path):
    task, path = "response_ranking:clinc150:5", str(tmp_path / "model")
    _, test = TrainModel.main(
        model="pmem", task=task, model_file=path, max_train_steps=20, min_dialogs=1
    )
    assert (test["exs"], test["hits@5"]) == (6, 1)
    assert test["accuracy"] == test["action_accuracy"] == test["hits@1"]
