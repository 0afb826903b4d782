"""Kills, full disks and Ctrl-C: the last good model loads, and the same command resumes."""

import json
import os
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path

import pytest
from conftest import BIN
from domains import write_jsonl
from mishaps import train_until_write
from parlai.scripts.train_model import TrainLoop, TrainModel, setup_args
from rankers import plant_dialogs

from parlai_pmem import Ranker, files
from parlai_pmem.plugin import options

SHOP = "-t response_ranking --dialogs shop"
TRAIN = f"-m pmem {SHOP} -mf out/model -bs 16 -vstep 4 -vmt loss --dialogs-per-update 4"
TRAIN += " --encoder none"  # or each of these many runs would load and store it
MODEL = Path("out/model")


@pytest.fixture(autouse=True)
def _shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop").mkdir()
    for split, size in {"train": 20, "valid": 5, "test": 5}.items():
        write_jsonl(Path(f"shop/{split}.jsonl"), plant_dialogs(size))


def train(flags):
    TrainModel.main(*f"{TRAIN} {flags}".split())
    return json.loads(Path("out/model.trainstats").read_text())


@pytest.mark.parametrize(
    ("is_killed", "flags", "writes"),
    [(True, "-tstep 5 --save-after-valid true", 9), (False, "-tstep 9", 9)],
    ids=["kill", "full disk"],
)
def test_a_mishap_in_any_write_loses_nothing(is_killed, flags, writes):
    for nth in count(1):
        shutil.rmtree("out", ignore_errors=True)
        status, message = train_until_write(f"{TRAIN} {flags}", "out", nth, is_killed=is_killed)
        if status == 0:
            break
        if is_killed:
            assert status == -signal.SIGXFSZ
        else:
            assert status == 1
            assert message.startswith("error: out/model")
            assert message.endswith("can't be written: File too large")
        assert MODEL.exists() == (nth > 1)
        if MODEL.exists():
            Ranker.load(MODEL)
        for path in Path("out").glob("model*.trainstats"):
            json.loads(path.read_text())
        assert train(flags)["final_test_report"]["exs"]
        assert not list(Path("out").glob(".*"))
    assert nth == writes + 1


@pytest.mark.parametrize(
    "stats", [None, "", '{"parleys": 1', "[]", '{"parleys": "x"}', '{"best_valid": 99}']
)
def test_the_best_model_stays_whatever_the_trainstats_say(stats):
    train("-tstep 9")
    best = MODEL.read_bytes()
    for path in Path("out").glob("model.*"):
        path.unlink()
    if stats is not None:
        Path("out/model.trainstats").write_text(stats)
    assert len(train("-tstep 9 -lr 9")["valid_reports"]) == 2
    assert MODEL.read_bytes() == best


def test_the_score_to_beat_is_the_stored_models_own():
    best = train("-tstep 5")["best_valid"]
    Path("out/model.trainstats").write_text('{"best_valid": 0.0}')  # of some other model
    assert 0 < train("-tstep 9")["best_valid"] < best
    by_rank = train("-tstep 20 -vmt mrr")  # a loss is no bar for another metric
    assert by_rank["best_valid"] == pytest.approx(by_rank["final_valid_report"]["mrr"])


@pytest.mark.parametrize("first", ["", "-vstep -1"], ids=["validated", "unscored"])
@pytest.mark.parametrize("then", ["", "-vstep -1", "-vmt mrr"])
def test_a_worse_model_never_takes_the_place_of_a_better_one(first, then):
    train(f"-tstep 12 {first}")
    best = MODEL.read_bytes()
    train(f"-tstep 20 -lr 9 {then}")
    assert MODEL.read_bytes() == best
    if then == "-vstep -1":
        assert Ranker.load("out/model.last").config.learningrate == 9


def test_a_better_model_takes_its_place_without_a_schedule():
    losses = [train(f"-tstep {n} -vstep -1")["final_valid_report"]["loss"] for n in (2, 12)]
    assert losses[1] < losses[0] and not Path("out/model.last").exists()


def test_a_second_training_of_one_model_is_refused():
    command = [BIN / "parlai", "train_model", *TRAIN.split(), "-tstep", "99999", "-vp", "-1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        try:
            assert any("training..." in line for line in first.stdout)
            with pytest.raises(SystemExit, match="out/model: another process is training it"):
                train("-tstep 5")
        finally:
            first.kill()
    assert train("-tstep 5")["final_valid_report"]["exs"]


def test_a_finished_command_that_is_run_again_changes_nothing():
    train("-tstep 9")
    best = MODEL.read_bytes()
    train("-tstep 9")
    assert MODEL.read_bytes() == best


def test_a_moved_model_is_trained_anew_on_other_data():
    train("-tstep 1")
    MODEL.rename("moved")
    write_jsonl(Path("shop/train.jsonl"), plant_dialogs(21))
    old = Path("moved").read_bytes()
    TrainModel.main(*f"{TRAIN} -tstep 2 -mf moved".split())
    assert Path("moved.previous").read_bytes() == old != Path("moved").read_bytes()
    assert json.loads(Path("moved.trainstats").read_text())["train_steps"] == 2
    train(
        "-tstep 1 -mf move --init-model moved.previous"
    )  # which isn't resuming, though the names agree


def test_after_a_checkpoint_the_final_report_is_of_the_best_model():
    first = train("-tstep 9 --save-after-valid true")["final_valid_report"]
    assert train("-tstep 20 -lr 9 --save-after-valid true")["final_valid_report"] == first


def test_a_write_removes_only_its_own_files_leftovers():
    for name in (".a.12.partial", ".a.5.12.partial", ".b.12.partial"):
        Path(name).touch()
    files.replace(Path("a"), b"whole")
    assert {path.name for path in Path().glob(".*")} == {".a.5.12.partial", ".b.12.partial"}


@pytest.mark.parametrize(
    ("command", "cue"),
    [
        (f"train_model {TRAIN} -tstep 99999 -vp -1", "torch._C"),  # in start-up
        (f"train_model {TRAIN} -tstep 99999 -vp -1", "saving best valid model"),
        ("interactive -mf out/model --user-profile tone=warm", "Enter [DONE]"),
    ],
)
def test_ctrl_c_ends_without_a_traceback(command, cue):
    train("-tstep 5")
    with subprocess.Popen(
        [BIN / "parlai", *command.split()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONPROFILEIMPORTTIME": "1"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
    ) as process:
        assert any(cue in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
    assert process.returncode == -signal.SIGINT
    Ranker.load(MODEL)


@pytest.mark.parametrize("resuming", ["", "-vstep 1"])
def test_a_run_that_never_validates_leaves_a_checkpoint_until_a_model_is_saved(
    resuming, monkeypatch
):
    monkeypatch.setattr(options, "CHECKPOINT_SECONDS", 1e-9)
    flags = f"-m pmem {SHOP} -mf out/model -bs 16 -tstep 6".split()
    loop = TrainLoop(setup_args().parse_args([*flags, "-lstep", "4"]))
    next(loop.train_steps())  # and no further, as if it were killed
    assert not MODEL.exists() and Ranker.load("out/model.checkpoint")
    resumed = TrainLoop(setup_args().parse_args([*flags, *resuming.split()]))
    assert resumed.parleys == 3
    resumed.train()
    assert MODEL.exists() and not list(Path("out").glob("*checkpoint*"))


def test_a_write_survives_another_process_tidying_up(monkeypatch):
    Path("a").write_bytes(b"old")
    tidyings = [lambda: None, lambda: files.remove_leftovers(Path("a"))]
    monkeypatch.setattr(os, "fsync", lambda _: tidyings.pop()())
    files.replace(Path("a"), b"new")
    assert Path("a").read_bytes() == b"new"


def test_a_program_keeps_its_ctrl_c_and_its_threads(monkeypatch):
    monkeypatch.setattr("sys.argv", ["/envs/parlai/bin/ipython"])
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("torch.set_num_threads", pytest.fail)
    train("-tstep 1")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
