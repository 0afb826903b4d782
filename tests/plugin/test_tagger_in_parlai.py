"""`-m ssdmn` and `-t slot_tagging` through ParlAI's own commands."""

import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from parlai.core.params import ParlaiParser
from parlai.core.script import superscript_main
from parlai.core.worlds import create_task_agent_from_taskname
from parlai.scripts.train_model import setup_args
from tagging_helpers import user, write_folder

from parlai_pmem import Tagger
from parlai_pmem.plugin.agents import ssdmn
from parlai_pmem.plugin.teachers import sources
from parlai_pmem.plugin.teachers.download import Pinned
from parlai_pmem.tagging.plan import LEAST_STEP_SIZE
from parlai_pmem.trainer import Trainer


@pytest.fixture(scope="module")
def parlai(tmp_path_factory):
    datapath = tmp_path_factory.mktemp("data")

    def run(command, *arguments):
        return superscript_main(
            [*command.split(), *map(str, arguments), "--datapath", str(datapath)]
        )

    return run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("dialogs"))


@pytest.fixture(scope="module")
def model(parlai, folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    command = "train_model -m ssdmn -t slot_tagging -vstep 40 -tstep 120"
    valid, _ = parlai(command, "--dialogs", folder, "-mf", path)
    assert json.loads(path.with_suffix(".trainstats").read_text())["best_valid"] == valid["slot_f1"]
    return path


def teacher_for(task, datapath, *flags):
    opt = ParlaiParser().parse_args(["-t", task, "--datapath", str(datapath), *flags])
    return create_task_agent_from_taskname(opt)[0]


@pytest.mark.parametrize("batchsize", [1, 3])
def test_evaluation(parlai, model, folder, batchsize):
    command = f"eval_model -t slot_tagging -dt test -bs {batchsize}"
    report = parlai(command, "--dialogs", folder, "-mf", model)
    assert (report["exs"], report["slot_f1"], report["slot_f1_time"]) == (40, 1, 1)


def test_display_commands_show_spans_inline(parlai, model, folder, capsys):
    parlai("display_data -t slot_tagging -n 8", "--dialogs", folder)
    shown = capsys.readouterr().out
    assert "system: request(time) And the time?" in shown and "](city), please" in shown
    parlai("display_model -t slot_tagging -n 4", "--dialogs", folder, "-mf", model)
    assert "model: A table in [" in capsys.readouterr().out


def test_a_person_plays_both_sides(parlai, model, monkeypatch, capsys):
    lines = ["A table in Oslo, please", "system: request(time)", "three", "system: request(people)"]
    typed = iter([*lines, "three", "system: request(colour)", "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    parlai("interactive", "-mf", model)
    shown = capsys.readouterr().out
    assert shown.index("[Oslo](city)") < shown.index("[three](time)") < shown.index("](people)")
    assert "never targeted colour" in shown


@pytest.mark.parametrize(("flags", "validations"), [("", 3), ("-vp 1", 2), ("-tstep 41", 4)])
def test_training_follows_a_plan_unless_told_when_to_stop(
    parlai, folder, tmp_path, monkeypatch, flags, validations
):
    """An epoch has 240 turns and a round 160, so two epochs take three rounds."""
    short = ssdmn.SCHEDULE._replace(batchsize=16, planned_steps=10)
    monkeypatch.setattr(ssdmn.SsdmnAgent, "schedule", short)
    monkeypatch.setattr(ssdmn, "PLANNED_EPOCHS", 2)
    shares = []
    monkeypatch.setattr(Trainer, "scale_step_size", lambda _, share: shares.append(share))
    command = f"train_model -m ssdmn -t slot_tagging -bs 16 -vstep 10 -lr 0 {flags}"
    parlai(command, "--dialogs", folder, "-mf", tmp_path / "model")
    stats = json.loads((tmp_path / "model.trainstats").read_text())
    assert len(stats["valid_reports"]) == validations
    falling = [*(left / 15 for left in range(14, 0, -1)), LEAST_STEP_SIZE]
    assert shares == ([] if flags else pytest.approx([1] * 15 + falling))


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ("-m ssdmn", 700),
        ("-m ssdmn -vp 3", 1000),
        ("-m ssdmn -vstep 5", 5),
        ("-m ssdmn -tstep 5", -1),
        ("-o ssdmn/paper/ssdmn", 1000),
        ("-o ssdmn/paper/ssdmn -vp 0", 700),
    ],
)
def test_only_the_plan_has_short_rounds(flags, steps):
    opt = setup_args().parse_args([*flags.split(), "-t", "slot_tagging:demo"])
    assert opt["validation_every_n_steps"] == steps


def test_a_paper_preset_trains_with_more_corpora_for_cca(parlai, folder, tmp_path):
    command = "train_model -o ssdmn/paper/pre_ls -t slot_tagging -tstep 1 -lr 0"
    other = tmp_path / "other"
    other.mkdir()
    (other / "train.conll").write_text("two B-rooms\n")
    parlai(command, "--dialogs", folder, "--cca-corpora", other, "-mf", tmp_path / "model")
    tagger = Tagger.load(tmp_path / "model")
    assert (tagger.config.system_memory, tagger.config.crf) == ("last", False)
    assert tagger.network.projection.weight[:4, 0].norm().item() == pytest.approx(1)


def test_metrics_sum_counts_and_no_gold_span_is_shown(tmp_path):
    nested = user(("Oslo Grand", "hotel"), " at ", ("two", "time"))
    nested["spans"].append({"slot": "city", "start": 0, "end": 4})
    turns = [nested, user("in ", ("Lima", "city")), user("thanks")]
    (tmp_path / "train.jsonl").write_text(json.dumps({"turns": turns}))
    teacher = teacher_for("slot_tagging", tmp_path, "--dialogs", str(tmp_path), "-dt", "valid")
    for reply in ("[Oslo Grand](hotel) at [two](people)", "in [Lima](city)", "thanks"):
        assert not any(turn.spans for turn in teacher.act()["dialog"].turns)
        teacher.observe({"text": reply})
    report = {name: float(metric) for name, metric in teacher.report().items()}
    assert report == pytest.approx(
        {
            "exs": 3,
            "slot_precision": 2 / 3,
            "slot_recall": 2 / 4,
            "slot_f1": 4 / 7,
            "slot_f1_hotel": 1,
            "slot_f1_city": 2 / 3,
            "slot_f1_time": 0,
            "slot_f1_people": 0,
            "slot_macro_f1": 5 / 12,
            "turn_accuracy": 2 / 3,
        }
    )


def test_a_missing_corpus_is_downloaded(tmp_path, monkeypatch):
    content = json.dumps([{"userInput": {"text": "hello"}}] * 3).encode()
    (tmp_path / "train_2.json").write_bytes(content)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/train_2.json"
        pinned = Pinned(url, "train_2.json", hashlib.sha256(content).hexdigest())
        monkeypatch.setattr(sources, "RESTAURANTS_8K", [pinned])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.handle_request, daemon=True).start()
        teacher = teacher_for("slot_tagging:restaurants8k:4", tmp_path / "data")
    assert (teacher.num_examples(), teacher.act()["text"]) == (2, "hello")


def test_the_demo_has_spans_and_acts(tmp_path):
    teacher = teacher_for("slot_tagging:demo", tmp_path, "-dt", "valid")
    messages = [teacher.act() for _ in range(30)]
    assert any("](city)" in message["eval_labels"][0] for message in messages)
    assert any("system: request(" in message["text"] for message in messages)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-t slot_tagging:sgd", "name a service"),
        ("-t slot_tagging:restaurants8k:3", "can be divided by 1, 2, 4"),
        ("-t slot_tagging:atis", "unknown task"),
        ("-t slot_tagging --dialogs DIR -vmt accuracy2", "must be one of slot_f1"),
        ("-t slot_tagging --dialogs DIR --cca-corpora nowhere", "neither a folder nor"),
        ("-t slot_tagging --dialogs DIR --user-memory all", "must be one of words"),
    ],
)
def test_faults_end_in_one_line(parlai, folder, tmp_path, flags, message):
    arguments = [folder if flag == "DIR" else flag for flag in flags.split()]
    with pytest.raises(SystemExit, match=message):
        parlai("train_model -m ssdmn", *arguments, "-mf", tmp_path / "model")
