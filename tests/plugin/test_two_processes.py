"""ParlAI's multi-process training and evaluation, with two real processes on gloo."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from domains import write_jsonl
from parlai.scripts.eval_model import EvalModel
from rankers import plant_dialogs
from tagging_helpers import bookings

CASES = {
    "pmem": ("response_ranking", plant_dialogs, "accuracy", "-tstep 91 -vstep 30"),
    "ssdmn": ("slot_tagging", bookings, "slot_f1", "-tstep 31 -vstep 15"),
}


def on_two_processes(script, flags):
    rendezvous = Path(script).resolve()
    program = Path(__file__).parents[1] / "on_gloo.py"
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(
            [sys.executable, program, rank, "2", rendezvous, script, *flags.split()],
            env=environment,
        )
        for rank in "01"
    ]
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [json.loads(Path(f"{rendezvous}.{rank}.json").read_text()) for rank in "01"]


@pytest.mark.parametrize("agent", CASES)
def test_they_share_the_data_step_together_and_count_each_turn_once(agent, tmp_path, monkeypatch):
    task, make, metric, schedule = CASES[agent]
    monkeypatch.chdir(tmp_path)
    for split, count in {"train": 400, "valid": 1, "test": 21}.items():
        dialogs = make(count)
        for dialog in dialogs[:12:2] if split == "test" else ():
            dialog["turns"][0]["spans"] = [
                {"slot": "city", "start": 0, "end": 1}
            ]  # all in one shard
        write_jsonl(Path(f"{split}.jsonl"), dialogs)
    data = f"-t {task} --dialogs . -mf model"

    first, second = on_two_processes("train", f"-m {agent} {data} {schedule} -lr 0.01")
    assert first["weights"] == second["weights"]
    assert set(first["dialogs"][:30]).isdisjoint(second["dialogs"][:30])

    alone = EvalModel.main(*f"{data} -dt test".split())
    alone = {name: float(value) for name, value in alone.items()}
    assert 0.5 < alone[metric] < 1
    assert first["report"] == pytest.approx(alone, abs=1e-4)
    if agent == "ssdmn":
        assert on_two_processes("eval", f"{data} -dt test")[0]["report"] == pytest.approx(alone)


def test_they_refit_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(Path("train.jsonl"), bookings(40))
    flags = "-m ssdmn -t slot_tagging --dialogs . -mf model -tstep 9 -vstep 4"
    first, second = on_two_processes("train", flags)
    assert first["weights"] == second["weights"]
    assert len({*first["dialogs"], *second["dialogs"]}) == 40
    assert Path("model.validated").exists()
