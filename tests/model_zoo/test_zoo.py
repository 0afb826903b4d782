"""The zoo: the models that ship, the cards, and recipes on a corpus that is generated here."""

import os
import signal
import subprocess
import sys

import pytest
from conftest import BIN
from parlai.core.agents import create_agent_from_model_file
from parlai.core.build_data import modelzoo_path
from parlai.core.loader import load_teacher_module
from parlai.core.params import ParlaiParser
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel
from servers import pmem

from parlai_pmem import InputError, Ranker, Tagger
from parlai_pmem.commands.main import main
from parlai_pmem.model_zoo.cards import FOLDER, cards
from parlai_pmem.model_zoo.store import data_path, locate

RANKER, TAGGER = "zoo:pmem/demo/model", "zoo:ssdmn/demo/model"
RECIPE = "zoo:pmem/personalized_babi_1/model"
WISH, LOOK_UP = "A tour in Oslo about history for two on Friday", "api_call Oslo history"
SHORT = {"max_train_steps": 1, "validation_max_exs": 20, "short_final_eval": True}


@pytest.fixture(autouse=True)
def _package_stays_as_it_is(tmp_path, monkeypatch):
    def contents():
        return {path: path.stat().st_mtime_ns for path in FOLDER.glob("*/demo/**/*")}

    monkeypatch.chdir(tmp_path)
    before = contents()
    yield
    assert contents() == before


def test_shipped_models_load_in_place_and_without_parlai(shell):
    program = (
        "import sys; from parlai_pmem import Assistant\n"
        f"answer = Assistant.load({RANKER!r}, {TAGGER!r}).start().send({WISH!r})\n"
        "print([reply.text for reply in answer.replies], 'parlai' in sys.modules)"
    )
    output = shell.run("python", "-c", program).stdout
    assert LOOK_UP in output
    assert output.split()[-1] == "False"
    assert not list(shell.folder.iterdir())


def test_interactive_takes_both_models_and_an_empty_profile(shell):
    flags = ("-mf", RANKER, "--tagger", TAGGER)
    assert LOOK_UP in shell.parlai("interactive", *flags, stdin=f"\n\n\n{WISH}\n").stdout
    assert not list(shell.folder.iterdir())


def test_a_file_in_the_data_path_never_stands_in_for_a_shipped_model(tmp_path):
    stale = tmp_path / "data/models/ssdmn/demo/model"
    stale.parent.mkdir(parents=True)
    stale.write_text("of another release")
    agent = create_agent_from_model_file(TAGGER)
    agent.observe({"text": "A tour in Oslo", "episode_done": False})
    assert agent.act()["text"] == "A tour in [Oslo](city)"


@pytest.mark.parametrize("name", [RANKER, TAGGER])
def test_a_shipped_models_card_is_true(name):
    card = cards()[name]
    report = EvalModel.main(model_file=name, task=card.task, datatype="test")
    figures = {metric: 100 * float(report[metric]) for metric in card.measured.test}
    assert figures == pytest.approx(card.measured.test, abs=0.01)
    assert locate(name).stat().st_size == card.measured.bytes < 4e6


def test_training_can_start_from_a_shipped_model():
    options = {"model": "pmem", "task": "response_ranking:demo", "model_file": "mine", **SHORT}
    _, report = TrainModel.main(init_model=RANKER, **options)
    assert report["accuracy"] > 0.9  # which one step from nothing can't reach


@pytest.mark.parametrize("name", [RANKER, RECIPE])
def test_training_is_refused_under_a_zoo_name(name, rankers):
    with pytest.raises(SystemExit, match=f"^error: {name}: .* --init-model {name}$"):
        TrainModel.main(model_file=name, task="response_ranking:demo", **SHORT)
    assert not rankers.exists()


def test_saving_is_refused_under_a_zoo_name_and_its_path():
    for name in (TAGGER, locate(TAGGER)):
        with pytest.raises(InputError, match="isn't written over"):
            Tagger.load(TAGGER).save(name)
    with pytest.raises(SystemExit, match="isn't written over"):
        TrainModel.main(model_file=str(locate(TAGGER)), task="slot_tagging:demo", **SHORT)


@pytest.mark.parametrize("name", ["zoo:pmem/dem/model", "zoo:pmem/demo", "zoo:pmem/../cards.yaml"])
def test_an_unknown_name_gets_the_choices(name, capsys):
    choices = f"{name}: isn't in the zoo; .* pmem/demo, ssdmn/demo, .*ssdmn/sim_m$"
    with pytest.raises(InputError, match=choices):
        Ranker.load(name)
    with pytest.raises(SystemExit, match=choices):
        EvalModel.main(model_file=name, task="response_ranking:demo")
    assert main(["zoo", name]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_parlais_own_zoo_is_left_to_it(tmp_path):
    with pytest.raises(ImportError, match=r"parlai\.zoo\.nothing"):
        modelzoo_path(str(tmp_path), "zoo:nothing/model")


def test_our_data_path_is_parlais(monkeypatch):
    monkeypatch.delenv("PARLAI_DATAPATH")
    ours = data_path()
    assert str(ours) == ParlaiParser().parse_args([])["datapath"]


def test_pmem_commands_take_zoo_names(tmp_path, capsys):
    users = ["-t", "response_ranking:demo", "--conversations", "3"]
    assert main(["simulate", RANKER, "--tagger", TAGGER, *users]) == 0
    assert "100.0%" in capsys.readouterr().out
    assert main(["analyze", TAGGER, "--max-dialogs", "3"]) == 0
    assert "slot_tagging:demo" in (tmp_path / "ssdmn_demo.analysis/index.html").read_text()
    with pmem("judge", RANKER, RANKER) as server:
        assert server.call("GET", "/").ok


def test_every_card_is_listed_and_whole(capsys):
    assert main(["zoo"]) == 0
    listing = capsys.readouterr().out
    for name, card in cards().items():
        assert name in listing
        assert load_teacher_module(card.task)
        assert main(["zoo", name]) == 0
        shown = " ".join(capsys.readouterr().out.split())
        for fact in (card.data, card.licence, card.limits, f"-m {card.kind} -t {card.task}"):
            assert fact in shown


@pytest.fixture
def rankers(tmp_path):
    """The folder of trained recipes, beside a corpus that is solved at its first validation."""
    corpus = tmp_path / "data/personalized-dialog"
    files = corpus / "personalized-dialog-dataset"
    (files / "small").mkdir(parents=True)
    (corpus / ".built").write_text("")
    (files / "personalized-dialog-kb-all.txt").write_text("1 inn R_cuisine\tsoup\n")
    (files / "personalized-dialog-candidates.txt").write_text("1 hello\n1 goodbye\n")
    dialog = "1 male young\n2 hi\thello\n3 thanks\tgoodbye\n\n"
    for suffix, count in {"trn": 50, "dev": 2500, "tst": 5}.items():
        path = files / f"small/personalized-dialog-task1-API-calls-{suffix}.txt"
        path.write_text(dialog * count)
    return tmp_path / "data/models/pmem"


def first_use(*command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, text=True, env=environment, start_new_session=True, **pipes)


def through_parlai():
    return first_use(BIN / "parlai", "interactive", "-mf", RECIPE, "--user-profile", "")


def through_python():
    program = f"from parlai_pmem.model_zoo.store import locate; print(locate({RECIPE!r}))"
    return first_use(sys.executable, "-c", program)


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line
    return seen


def left_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.suffix != ".lock")


def test_two_first_uses_train_once_and_keep_the_result(rankers, capfd):
    (rankers / "personalized_babi_1.1.partial").mkdir(parents=True)  # as a power cut leaves it
    first = through_parlai()
    notice = read_until(first, "keeps the result")
    second = through_python()
    (answer, progress), (path, waiting) = first.communicate("hi\n"), second.communicate()

    assert "downloads personalized bAbI" in notice
    assert f"personalized_babi:small:1`, {cards()[RECIPE].training_time}" in notice
    assert "total_steps:500" in progress
    assert "[pmem]: hello" in answer
    assert waiting == f"{RECIPE}: waiting for another process to train it\n"
    assert path == f"{rankers}/personalized_babi_1/model\n"
    assert left_in(rankers) == ["model", "model.opt", "personalized_babi_1"]

    assert Ranker.load(RECIPE).start().send("hi")[0].text == "hello"
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("start", "how"), [(through_parlai, signal.SIGINT), (through_python, signal.SIGKILL)]
)
def test_an_interrupted_first_use_leaves_nothing(rankers, start, how):
    process = start()
    read_until(process, "training...")
    assert left_in(rankers)
    os.killpg(process.pid, how)
    _, rest = process.communicate()  # which waits for the worker too, as it shares stderr
    assert process.returncode
    assert "Traceback" not in rest
    assert "test:" not in rest
    assert not left_in(rankers)


def test_a_recipe_that_fails_names_the_cause_and_leaves_nothing(rankers, tmp_path):
    next(tmp_path.rglob("*-trn.txt")).unlink()
    with pytest.raises(InputError, match=f"^{RECIPE}: .*-trn.txt: "):
        Ranker.load(RECIPE)
    assert not left_in(rankers)


def test_a_recipe_leaves_other_files_in_its_folder_alone(rankers):
    (home := rankers / "personalized_babi_1").mkdir(parents=True)
    (home / "mine").write_text("kept")
    Ranker.load(RECIPE)
    assert left_in(home) == ["mine", "model", "model.opt"]


def test_a_data_path_that_cant_be_written_gets_one_line(tmp_path):
    (tmp_path / "data").write_text("")
    with pytest.raises(InputError, match=r"can't be written: .* set PARLAI_DATAPATH"):
        Ranker.load(RECIPE)


@pytest.mark.parametrize("text", ["Do not book it.", "That doesn't sound good", "is it good?"])
def test_the_shipped_ranker_books_on_no_refusal_or_question(text):
    chat = Ranker.load("zoo:pmem/demo/model").start({"age": "young", "budget": "tight"})
    chat.send("A tour in Oslo about history, for two on Friday")
    assert chat.send("Sounds good, book it.")[0].text.endswith("Book it?")
    assert not any(reply.call for reply in chat.send(text))
    replies = [reply for text in ("Yes, please book it.", "Yes.") for reply in chat.send(text)]
    assert [reply.call.name for reply in replies if reply.call] == ["book"]
