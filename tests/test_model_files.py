"""Damaged, foreign and hostile files: one line, nothing run, and nothing written over."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from domains import write_jsonl
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.display_model import DisplayModel
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive
from parlai.scripts.train_model import TrainModel
from rankers import plant_dialogs

from parlai_pmem import Assistant, InputError, Ranker, Tagger, model_file
from parlai_pmem.commands.main import main as pmem

STORED = Path(__file__).with_name("migrations").resolve() / "stored/format_2"
SHOP = "-t response_ranking --dialogs shop"


class Trap:
    """Unpickling it leaves a folder."""

    def __reduce__(self):
        return Path.mkdir, (Path("sprung"),)


@pytest.fixture(autouse=True)
def _place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.argv", ["parlai"])
    monkeypatch.setattr("parlai_pmem.plugin.patches.interrupts.end_at_once", lambda: None)
    Path("trap.py").write_text("import os; os.mkdir('sprung')")
    Path("shop").mkdir()
    for split in ("train", "valid", "test"):
        write_jsonl(Path(f"shop/{split}.jsonl"), plant_dialogs(6))
    Ranker.load(STORED / "ranker").save("good")
    yield
    assert not Path("sprung").exists()


def run(script, flags):
    return script.main(*flags.split())


def contents(folder="."):
    found = (path for path in Path(folder).iterdir() if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def test_no_byte_can_change_and_no_cut_goes_unnoticed():
    path = Path("tiny")
    model_file.write(path, "pmem", {"a": 1}, {"w": torch.ones(1, 2)}, training={"score": 0.5})
    whole = path.read_bytes()
    assert model_file.read(path, "pmem")[0] == {"a": 1}
    spoilt = [whole[:at] for at in range(len(whole))] + [whole + b" "]
    for at, byte in enumerate(whole):  # the last two turn F32 into I32, and a space into a tab
        spoilt += [whole[:at] + bytes([byte ^ bits]) + whole[at + 1 :] for bits in (1, 128, 15, 41)]
    for content in spoilt:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"^tiny: [^\n]*$"):
            model_file.read(path, "pmem")


def edited(old, new, source="good"):
    return lambda path: path.write_bytes(Path(source).read_bytes().replace(old, new, 1))


def with_a_new_option(path):
    description, weights = model_file.read(Path("good"), "pmem")
    description["config"]["telepathy"] = True
    model_file.write(path, "pmem", description, weights)


@pytest.mark.parametrize(
    "spoil",
    [
        edited(b"F32", b"I32", STORED / "ranker"),  # whose CRC covers only the values
        edited(b"A.weight", b"A.weighs", STORED / "ranker"),
        with_a_new_option,
    ],
)
def test_a_file_that_passes_its_checksum_but_does_not_fit_is_refused(spoil):
    spoil(Path("bad"))
    with pytest.raises(InputError, match=r"^bad: is damaged, or needs a newer [^\n]*$"):
        Ranker.load("bad")


@pytest.mark.parametrize("task", ["trap.x:Teacher", "response_ranking:demo -o trap"])
def test_analyze_takes_only_a_known_task_from_an_opt(task, capsys):
    Path("good.opt").write_text(json.dumps({"task": task}))
    assert pmem(["analyze", "good"]) == 1
    assert "if you trust it, give it as -t" in capsys.readouterr().err


FAULTS = {
    "empty": (Path.touch, "is cut short"),
    "cut": (lambda path: path.write_bytes(Path("good").read_bytes()[:-1]), "is cut short"),
    "dtype": (edited(b"F32", b"I32"), "is damaged"),
    "newer": (edited(b'format\\": 4', b'format\\": 5'), "upgrade parlai_pmem"),
    "torch": (lambda path: torch.save({"model": Trap()}, path), "isn't a parlai_pmem model"),
    "safetensors": (lambda path: safetensors.torch.save_file({"w": torch.ones(1)}, path), "isn't"),
    "import": (lambda path: model_file.write(path, "trap:Agent", {}, {}), "a new kind of model"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_command_refuses_a_bad_file_in_one_line(fault, capsys):
    spoil, cause = FAULTS[fault]
    spoil(Path("bad"))
    shutil.copy("good", "bad.checkpoint")  # no way out
    shutil.copy("good", "resumed")
    shutil.copy("bad", "resumed.checkpoint")
    before, line = contents(), rf"(bad|resumed\.checkpoint): [^\n]*{cause}[^\n]*$"
    for script, flags in [
        (TrainModel, f"-m pmem {SHOP} -mf bad"),
        (TrainModel, f"{SHOP} -mf bad --load-from-checkpoint false"),
        (TrainModel, f"-m pmem {SHOP} -mf resumed"),
        (TrainModel, f"-m pmem {SHOP} -mf new --init-model bad"),
        (EvalModel, f"{SHOP} -mf bad"),
        (DisplayModel, f"{SHOP} -mf bad"),
        (Interactive, "-mf bad"),
        (Interactive, "-mf good --tagger bad"),
    ]:
        either = f"{line}|bad: holds a model of -m pmem" if "--tagger" in flags else line
        with pytest.raises(SystemExit, match=f"^error: ({either})"):
            run(script, flags)
    for load in (Ranker.load, Assistant.load):
        with pytest.raises(InputError, match=line):
            load("bad")
    for command in ("serve bad", "analyze bad", "simulate bad --dialogs shop", "judge good bad"):
        capsys.readouterr()
        assert pmem(command.split()) == 1
        (said,) = capsys.readouterr().err.splitlines()
        assert said.startswith("error: bad: ")
    assert contents() == before


def test_a_model_is_refused_by_the_other_kind_and_by_stock_agents():
    shutil.copy(STORED / "tagger", "tagger")
    for script, flags, cause in [
        (TrainModel, f"-m pmem {SHOP} -mf tagger", "holds a model of -m ssdmn, not of -m pmem"),
        (TrainModel, f"-m memnn {SHOP} -mf good", "holds a model of -m pmem, not of -m memnn"),
        (TrainModel, f"-m memnn {SHOP} -mf new -im good", "of -m pmem, not of -m memnn"),
        (EvalModel, f"{SHOP} -mf tagger", "is a task for -m pmem, not for -m ssdmn"),
        (Interactive, "-mf good --tagger good", "holds a model of -m pmem, not of -m ssdmn"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            run(script, flags)
    with pytest.raises(InputError, match="holds a model of -m pmem"):
        Tagger.load("good")


OPTS = {
    "pickle": pickle.dumps(Trap()),
    "cut": b'{"model": "pm',
    "model": b'{"model": "trap:Agent", "override": {"model": "trap:Agent"}}',
    "paths": json.dumps(
        {"model": "pmem", "task": "trap:Teacher", "kb": "nowhere", "tagger": "nowhere"}
        | {"init_model": "good.checkpoint", "dict_class": "trap:Dictionary", "hops": 9}
    ).encode(),
}


@pytest.mark.parametrize("name", OPTS)
def test_the_opt_beside_a_model_is_never_acted_on(name):
    expected = run(EvalModel, f"{SHOP} -mf good")
    Path("good.opt").write_bytes(OPTS[name])
    assert run(EvalModel, f"{SHOP} -mf good") == expected
    assert create_agent_from_model_file("good", {"interactive_mode": True}).respond("Hello")
    run(TrainModel, f"-m pmem {SHOP} -tstep 1 --init-model good")
    run(TrainModel, f"-m pmem {SHOP} -tstep 1 --init-model good -mf new")
    run(TrainModel, f"{SHOP} -tstep 1 -mf good")


def test_a_pickle_is_read_neither_beside_a_bad_model_nor_as_a_preset():
    Path("bad.opt").write_bytes(OPTS["pickle"])
    for fault, flags in {"cut": "", "torch": "-m pmem"}.items():
        FAULTS[fault][0](Path("bad"))
        with pytest.raises(SystemExit, match="bad: isn't a parlai_pmem model"):
            run(EvalModel, f"{SHOP} -mf bad {flags}")
    for flags in ("-m pmem", "-mf good"):
        with pytest.raises(SystemExit, match=r"bad\.opt: isn't a JSON object"):
            run(TrainModel, f"{SHOP} {flags} -o bad.opt")


def test_a_moved_model_needs_no_data_and_writes_nothing_beside_itself(monkeypatch, capsys):
    run(TrainModel, f"-m pmem {SHOP} -tstep 20 -mf first/model")
    expected = run(EvalModel, f"{SHOP} -mf first/model")
    Path("first/model").rename("first/other.bin")
    shelf = Path("first").rename("shelf")
    Path("shop").rename("elsewhere")
    shelf.chmod(0o555)  # which doesn't stop root, so the folder is also compared
    before = contents(shelf), shelf.stat().st_mtime_ns

    task = "-t response_ranking --dialogs elsewhere"
    assert run(EvalModel, f"{task} -mf shelf/other.bin") == expected
    run(TrainModel, f"{task} -m pmem -tstep 1 --init-model shelf/other.bin -mf new")
    shutil.rmtree("elsewhere")
    lines = iter(["Hello", "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    run(Interactive, "-mf shelf/other.bin --user-profile tone=warm")
    reply = Ranker.load("shelf/other.bin").start({"tone": "warm"}).send("Hello")[0]
    assert reply.text in capsys.readouterr().out.rpartition("[pmem]")[2]
    assert (contents(shelf), shelf.stat().st_mtime_ns) == before
    shelf.chmod(0o755)
