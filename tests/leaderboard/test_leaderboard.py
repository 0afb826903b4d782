"""`pmem leaderboard`, as a real command over ParlAI's own loops."""

import csv
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import tagging_helpers
from conftest import BIN
from domains import write_jsonl
from filelock import FileLock
from parlai.scripts.train_model import setup_args
from rankers import plant_dialogs

from parlai_pmem import InputError
from parlai_pmem.commands.main import main
from parlai_pmem.leaderboard.cells import _contents, cells_of
from parlai_pmem.leaderboard.spec import read_spec, shipped_specs

SPEC = """
seeds: [0, 1]
mean: yes
tasks:
  Plants: response_ranking --dialogs plants
systems:
  "=1+1 | <b>":
    preset: pmem/paper/memn2n
    flags: -tstep 4 --embedding-size 8
    published: {Plants: 12.50}
  Mistyped: -m pmem --hopz 2
  Echo: {eval: -m repeat_label}
"""


@pytest.fixture(scope="module")
def plants(shell):
    (shell.folder / "plants").mkdir()
    for split in ("train", "valid", "test"):
        write_jsonl(shell.folder / "plants" / f"{split}.jsonl", plant_dialogs())


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return {(row["system"], row["task"]): row for row in csv.DictReader(file)}


def test_a_grid_goes_on_past_a_failure_and_then_runs_only_what_changed(shell, plants):
    (shell.folder / "grid.yaml").write_text(SPEC)
    done = shell.run("pmem", "leaderboard", "grid.yaml", "--jobs", 2, check=False)
    assert done.returncode == 1
    assert "error: Mistyped, Plants, seed 1: unrecognized arguments: --hopz 2" in done.stderr
    assert re.search(r"\[1/5\] .* left", done.stderr)
    table = (shell.folder / "runs/grid.md").read_text()
    assert re.search(r"\| =1\+1 \\\| \\<b\\> \| [\d.]+ ± [\d.]+ \(12.50\) \|", table)
    assert "| Mistyped | 2 failed |  |\n| Echo | 100.00 | 100.00 |" in table

    row = rows_of(shell.folder / "runs/grid.csv")["'=1+1 | <b>", "Plants"]
    models = sorted(shell.folder.glob("runs/cells/*/model"))
    flags = "-t", "response_ranking", "--dialogs", "plants", "-dt", "test"
    (report,) = models[0].parent.glob("report-*.json")
    alone = shell.evaluate("-mf", models[0], *flags)["accuracy"]
    assert json.loads(report.read_text())["report"]["accuracy"] == alone
    assert models[0].read_bytes() != models[1].read_bytes()
    turns = float(row["training_seconds"]) * float(row["training_turns_per_second"])
    assert turns == pytest.approx(4 * 64, rel=0.3)

    spec = SPEC.replace("--hopz 2", "-tstep 1").replace("Echo", "Renamed")
    (shell.folder / "grid.yaml").write_text(spec)
    again = shell.run("pmem", "leaderboard", "grid.yaml", "--only", "Plants")
    assert "3 of 5 cells are done" in again.stderr
    assert re.findall(r"\] (\w+), Plants", again.stderr) == ["Mistyped", "Mistyped"]


def test_a_cell_that_lacks_the_metric_fails_alone(tmp_path, capsys):
    (tmp_path / "s.yaml").write_text("metric: mrr\ntasks: [x]\nsystems: [-m a, -m b]")
    cells = cells_of(read_spec(tmp_path / "s.yaml"), tmp_path)
    for cell, report in zip(cells, [{"accuracy": 1}, {"mrr": 0.5}], strict=True):
        cell.folder.mkdir(parents=True)
        cell.report.write_text(json.dumps({"report": report, "seconds": 1, "training": None}))
    assert main(["leaderboard", str(tmp_path / "s.yaml"), "--out", str(tmp_path)]) == 1
    shown = capsys.readouterr()
    assert "| -m a | 1 failed |\n| -m b | 50.00 |" in shown.out and "no metric 'mrr'" in shown.err


def test_a_kill_leaves_no_training_behind_and_the_next_run_finishes(shell):
    (shell.folder / "slots").mkdir()
    tagging_helpers.write_folder(shell.folder / "slots")
    spec = "tasks: {Slots: slot_tagging --dialogs slots}\nsystems: {Tagger: -m ssdmn -ttim 2}"
    (shell.folder / "kill.yaml").write_text(spec)
    command = [BIN / "pmem", "leaderboard", "kill.yaml", "--out", "killed"]
    environment = {**os.environ, "PARLAI_DATAPATH": str(shell.datapath)}
    process = subprocess.Popen(command, cwd=shell.folder, env=environment)
    while not any("training..." in log.read_text() for log in shell.folder.glob("killed/*/*/log*")):
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    (lock,) = shell.folder.glob("killed/cells/*.lock")
    with FileLock(lock, timeout=60):  # which the worker holds for as long as it lives
        assert not list(shell.folder.glob("killed/cells/*/training.json"))
    done = shell.run(*command)
    assert "0 of 1 cells are done" in done.stderr and "slot_f1" in done.stdout
    (log,) = shell.folder.glob("killed/*/*/log*")
    assert log.read_text().count("$ parlai train_model") == 1


def test_a_cell_changes_with_the_data_and_the_model_that_its_flags_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("s.yaml").write_text("tasks: [x --dialogs=data]\nsystems: {A: -m a, B: {model: b}}")

    def reports(changed):
        Path(changed).write_text(changed)
        _contents.cache_clear()
        return [cell.report for cell in cells_of(read_spec(Path("s.yaml")), Path("out"))]

    first, second, third, fourth = map(reports, ["other", "b", "data/train.jsonl", "unrelated"])
    assert first[0] == second[0] and first[1] != second[1]
    assert set(second).isdisjoint(third) and third == fourth


def test_reports_that_exist_are_tabulated(tmp_path, capsys):
    reports = {
        "a": ({"model_file": "m/a", "task": "x,y"}, {"x/accuracy": 0.5, "y/slot_f1": 0.25}),
        "b": ({"model": "ir_baseline", "task": "x"}, {"accuracy": 0.9, "exact_accuracy": 0.125}),
    }
    for name, (opt, report) in reports.items():
        content = {"opt": {**opt, "datatype": "test"}, "report": report}
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    paths = [str(tmp_path / f"{name}.json") for name in reports]
    assert main(["leaderboard", *paths, "--out", str(tmp_path)]) == 0
    assert "| m/a | 50.00 | 25.00 |\n| ir_baseline | 12.50 |  |" in capsys.readouterr().out
    assert main(["leaderboard", *paths, "--metric", "acuracy", "--out", str(tmp_path)]) == 1
    assert "a.json: has no metric 'acuracy'; did you mean 'accuracy'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s.yaml: is empty"),
        ("tasks: [a]", "s.yaml:1: needs `systems`"),
        ("tasks: [a]\nsytems: {A: -m a}", "s.yaml:2: 'sytems' is unknown here; did you mean"),
        ("tasks: [a]\nsystems:\n  A: -m a\n  A: -m b", "s.yaml:4: 'A' is given twice"),
        ("tasks: [a]\nsystems:\n  A: pmem/paper/x", "s.yaml:3: 'pmem/paper/x' isn't a flag"),
        ("tasks: [a]\nsystems:\n  A: {model: m, flags: -m a}", "s.yaml:3: 'A' needs a `model`"),
        ("tasks: [a]\nsystems: {A: {flags: -m a, published: {a: high}}}", "isn't a number"),
        ("tasks: [a]\nseeds: 3\nsystems: [-m a]", "s.yaml:2: expected seeds as a list"),
        ("tasks:\n\t- a", "s.yaml:2: isn't YAML"),
    ],
)
def test_a_faulty_spec_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        read_spec(tmp_path / "s.yaml")


@pytest.mark.parametrize("name", shipped_specs())
def test_a_shipped_spec_has_only_flags_and_presets_that_parlai_takes(name):
    cells = list(cells_of(read_spec(Path(name)), Path("out")))
    for cell in {cell.system: cell for cell in cells}.values():
        assert setup_args().parse_args(list(cell.train))["model"] in ("pmem", "ssdmn")
