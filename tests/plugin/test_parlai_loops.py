"""ParlAI's own scripts, called in this process: limits, resuming, stock teachers and agents."""

import functools
import hashlib
import http.server
import json
import tarfile
import threading
from pathlib import Path

import pytest
from domains import write_jsonl
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive
from parlai.scripts.train_model import TrainModel
from rankers import PLANTS_CSV, plant_dialogs, system, user
from releases import write_babi_release

from parlai_pmem import Ranker
from parlai_pmem.plugin.agents.pmem import PmemAgent
from parlai_pmem.plugin.teachers import personalized_babi
from parlai_pmem.plugin.teachers.download import Pinned

SHOP = "-t response_ranking --dialogs shop"


@pytest.fixture(autouse=True)
def _shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop").mkdir()
    Path("shop/kb.csv").write_text(PLANTS_CSV)
    for split, count in {"train": 60, "valid": 50, "test": 20}.items():
        write_jsonl(Path(f"shop/{split}.jsonl"), plant_dialogs(count))


def train(flags, task=SHOP):
    TrainModel.main(*f"-m pmem {task} -mf model {flags}".split())
    return json.loads(Path("model.trainstats").read_text())


def evaluate(flags):
    return {name: float(value) for name, value in EvalModel.main(*flags.split()).items()}


def test_limits_mean_what_they_mean_for_stock_agents():
    stats = train("-eps 1.5 -bs 4 -vme 30 --short-final-eval true")
    assert stats["total_epochs"] == pytest.approx(1.5, abs=0.02)
    assert (stats["valid_reports"], stats["final_test_report"]["exs"]) == ([], 30)
    assert evaluate(f"-mf model {SHOP} -ne 37")["exs"] == 37
    assert train("-tstep 400")["train_steps"] == 400


def test_three_steps_save_a_model_that_has_learnt():
    train("-tstep 3 -lr 0")
    untouched = Ranker.load("model").network.state_dict()
    Path("model").unlink()
    train("-tstep 3 -lr 0.01")
    assert not Ranker.load("model").network.state_dict()["A.weight"].equal(untouched["A.weight"])


def test_the_same_seed_gives_the_same_file():
    def file_after(seed):
        Path("model").unlink(missing_ok=True)
        train(f"-tstep 20 --seed {seed}")
        return Path("model").read_bytes()

    assert file_after(5) == file_after(5) != file_after(6)


def test_batch_size_and_hidden_labels_change_no_prediction():
    train("-tstep 15")

    def replies(flags):
        report = evaluate(f"-mf model {SHOP} --world-logs log.jsonl {flags}")
        dialogs = [
            json.loads(line)["dialog"] for line in Path("log.jsonl").read_text().splitlines()
        ]
        return sorted([(a["text"], b["text"]) for a, b in each] for each in dialogs), report["exs"]

    assert replies("") == replies("-bs 1") == replies("-bs 7 --hide-labels true")


def test_a_resumed_run_keeps_the_better_model_and_refuses_what_does_not_fit():
    stats = train("-vstep 10 -vp 1 -vmt loss -tstep 60")
    assert len(stats["valid_reports"]) > 2  # a loss below 1 is no reason to stop
    best = Path("model").read_bytes()
    train("-vstep 10 -vp 1 -vmt loss -lr 0.5")
    assert Path("model").read_bytes() == best
    with pytest.raises(SystemExit, match="model: was trained with --hops 3, not 2"):
        train("--hops=2")
    write_jsonl(Path("shop/train.jsonl"), [{**d, "profile": {}} for d in plant_dialogs(60)])
    train("-tstep 2")
    assert Path("model.previous").read_bytes() == best != Path("model").read_bytes()


def test_of_equally_accurate_models_the_one_with_the_lowest_loss_is_kept():
    dialogs = [{"turns": [user(word), system(f"Not {len(word)}!")]} for word in ("a", "bb") * 9]
    for split in ("train", "valid"):
        write_jsonl(Path(f"shop/{split}.jsonl"), dialogs)
    stats = train(
        "-vstep 5 --encoder none --min-dialogs 1"
    )  # with one, there would be nothing to learn
    losses = [report["loss"] for report in stats["valid_reports"] if report["accuracy"] == 1]
    assert stats["final_valid_report"]["loss"] == pytest.approx(min(losses))
    assert min(losses) < losses[0]


def test_a_preset_is_found_and_a_flag_beats_it():
    train("-o pmem/ungrounded --variation=0.5 -tstep 5")
    config = Ranker.load("model").config
    assert (config.grounding, config.variation) == (False, 0.5)


def test_kb_flag_swaps_the_items_and_an_unanswerable_turn_counts_as_wrong():
    train("-tstep 400")
    dialog = plant_dialogs(1)[0]
    dialog["turns"][2:] = [user("Bye"), system("Nothing that training has.")]
    write_jsonl(Path("shop/test.jsonl"), [dialog])
    report = evaluate(f"-mf model {SHOP} -dt test")
    assert (report["accuracy"], report["hits@5"], report["dialog_accuracy"]) == (0.5, 0.5, 0)

    Path("new.csv").write_text("name;light;price;supplier\nIvy;shade;4,50;ivy.example\n")
    agent = create_agent_from_model_file("model", {"kb": "new.csv", "interactive_mode": True})
    agent.observe({"text": "A plant for shade, by Monday", "episode_done": False})
    assert agent.act()["text"] == "api_call shade Monday\nIvy is 4,50 euros."


@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        (TrainModel, "-t personalized_babi:tiny:5", "personalized_babi:tiny: unknown task"),
        (TrainModel, "-t personalized_babi:small:6", "small:6: unknown task.*TASK is 1 to 5"),
        (TrainModel, "-t personalized_babi", "unknown task; use personalized_babi:SIZE:TASK"),
        (TrainModel, "-t response_ranking", "needs --dialogs DIR"),
        (TrainModel, "-t response_ranking --dialogs nowhere", "nowhere: no such folder"),
        (TrainModel, f"{SHOP} --hops 0", "--hops 0: must be at least 1"),
        (TrainModel, f"{SHOP} --similar-by tones", "attribute 'tones'; did you mean 'tone'"),
        (TrainModel, f"{SHOP} -fcp shop/kb.csv", "train.jsonl:1: turn 2: the response .* isn't in"),
        (TrainModel, "-t slot_tagging:demo", "demo: is a task for -m ssdmn, not for -m pmem"),
        (TrainModel, f"{SHOP} -et slot_tagging:demo", "demo: is a task for -m ssdmn"),
        (TrainModel, f"{SHOP} -m ssdmn", "response_ranking: is a task for -m pmem"),
        (TrainModel, f"{SHOP} -vstep 1 -vmt f1", "--validation-metric f1: must be one of .*mrr"),
        (TrainModel, f"{SHOP} -mf shop/kb.csv/model", "kb.csv/model: can't be written"),
        (EvalModel, SHOP, "model: no such model file"),
    ],
)
def test_bad_input_stops_before_training(script, flags, message):
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        script.main(*f"-m pmem -mf model {flags}".split())
    assert not Path("model").exists()


def test_interactive_refuses_an_unknown_profile_attribute():
    train("-tstep 1")
    with pytest.raises(SystemExit, match="--user-profile: unknown profile attribute 'mood'"):
        Interactive.main("-mf", "model", "--user-profile", "tone=warm,mood=sad")


def test_ranks_a_stock_tasks_own_candidates():
    colours = ["red", "green", "blue", "black", "white", "pink"]
    lines = [
        f"text:paint it {colour}\tlabels:{colour} it is\t"
        f"label_candidates:{colour} it is|{other} it is\tepisode_done:True\n"
        for colour in colours
        for other in colours
        if other != colour
    ]
    Path("task.txt").write_text("".join(lines))
    task = "-t fromfile --fromfile-datapath task.txt"
    train("-tstep 60", task)
    report = evaluate(f"-mf model {task}")
    assert report["accuracy"] == report["exact_accuracy"] == report["hits@1"] == 1
    Path("task.txt").write_text("text:paint it red\tlabels:never\tlabel_candidates:never\n")
    assert evaluate(f"-mf model {task}")["accuracy"] == 1


def test_a_stock_ranker_trains_on_our_teacher():
    flags = "-m memnn -mf memnn -tstep 31 -vstep 30 -bs 8 -opt adam -lr 0.02"
    report, _ = TrainModel.main(*f"{flags} {SHOP}".split())
    assert evaluate(f"-mf memnn {SHOP} -bs 1")["exs"] == report["exs"]  # by its own .opt, as ever
    stored = json.loads(Path("memnn.opt").read_text())
    assert (stored["lr_scheduler"], stored["repeat_blocking_heuristic"]) == ("reduceonplateau", 0)
    assert 0.2 < report["accuracy"] == report["hits@1"] <= report["mrr"]
    assert 0 <= report["entity_accuracy"] <= 1


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Serves the archive from this machine, and pins its hash in place of the real one."""
    write_babi_release(tmp_path / "source")
    with tarfile.open("corpus.tar.gz", "w:gz") as archive:
        archive.add("source", "personalized-dialog-dataset")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        digest = hashlib.sha256(Path("corpus.tar.gz").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/corpus.tar.gz"
        monkeypatch.setattr(personalized_babi, "FILES", [Pinned(url, "corpus.tar.gz", digest)])
        yield
        server.shutdown()


def test_personalized_babi_downloads_and_both_teachers_agree(release):
    ours, stock = "-t personalized_babi:small:5", "-t personalized_dialog:SmallTask:5"
    train("-tstep 30", ours)
    oov = evaluate(f"-mf model {ours} -dt test --oov true")
    assert (oov["exs"], oov["accuracy"], oov["entity_accuracy"]) == (6, 1, 1)
    through_ours, through_stock = evaluate(f"-mf model {ours}"), evaluate(f"-mf model {stock}")
    assert through_ours == pytest.approx(
        {name: through_stock[name] for name in through_ours}, abs=1e-5
    )

    for file in Path().glob("model*"):
        file.unlink()
    stats = train("-tstep 900 -vstep 200 -bs 1 --dialogs-per-update 2", stock)
    assert stats["final_test_report"]["exact_accuracy"] == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"other"), "isn't the released file"),
        (Path.unlink, r"can't be downloaded \(404\); fetch it yourself and save it as .*tar.gz"),
    ],
)
def test_a_failed_download_leaves_nothing_marked_as_built(release, spoil, message):
    spoil(Path("corpus.tar.gz"))
    with pytest.raises(SystemExit, match=message):
        train("", "-t personalized_babi:small:5")
    assert list(Path("data/personalized-dialog").iterdir()) == []


class Shouting(PmemAgent):
    def eval_step(self, observations):
        return [{"text": each["text"].upper()} for each in super().eval_step(observations)]


def test_a_subclasss_model_is_never_answered_for_by_our_agent_unasked():
    train(f"-m {__name__}:Shouting -tstep 30")
    with pytest.raises(SystemExit, match=r"model: was trained by the agent '\w+:Shouting'"):
        evaluate(f"-mf model {SHOP}")
    assert evaluate(f"-mf model {SHOP} -m {__name__}:Shouting")["accuracy"] == 0
    assert evaluate(f"-mf model {SHOP} -m pmem")["accuracy"] > 0


def test_a_value_after_an_equals_sign_keeps_its_underscores():
    train("-tstep 1 --fallback=say_again --no_match=none_left")
    config = Ranker.load("model").config
    assert (config.fallback, config.no_match) == ("say_again", "none_left")
