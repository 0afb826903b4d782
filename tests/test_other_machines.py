"""What differs on other hardware and systems, as far as it can be shown on this one."""

import mimetypes
import os

import numpy as np
import pytest
import torch
from domains import write_jsonl
from parlai.core.params import ParlaiParser
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel
from servers import STORED, running

from parlai_pmem import Assistant, Tagger, devices
from parlai_pmem.serving.api import create_app


def test_a_gpu_that_torch_cant_run_on_is_passed_over(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.chosen(None, gpu=77).type == devices.chosen(None, gpu=77).type == "cpu"
    assert caplog.text.count("The CPU is used, as torch can't run on this GPU") == 1


def test_integers_of_32_bits_become_indices():
    assert devices.send(np.arange(3, dtype=np.int32), torch.device("cpu")).dtype == torch.int64


def test_the_python_calls_run_on_one_thread_and_give_the_callers_setting_back(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assistant, tagger = Assistant.load(STORED / "ranker"), Tagger.load(STORED / "tagger")
    dialogs = [{"turns": [{"speaker": each, "text": "Hello"} for each in ("user", "system")]}]
    seen = []
    for network in (assistant.ranker.network, tagger.network):
        network.register_forward_pre_hook(lambda *_: seen.append(torch.get_num_threads()))
    torch.set_num_threads(3)
    try:
        assistant.start().send("Hello"), assistant.ranker.predict(dialogs), tagger.predict(dialogs)
        assert seen == [1, 1, 1] and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)


def test_scripts_keep_their_type_whatever_the_system_says():
    mimetypes.add_type("text/plain", ".js")
    with running(create_app(Assistant.load(STORED / "ranker"))) as client:
        assert "text/javascript" in client.call("GET", "/static/chat.js").headers["content-type"]
        assert "503" in client.ok("GET", "/openapi.json")["paths"]["/health"]["get"]["responses"]


def test_other_agents_commands_are_parsed_as_parlai_does():
    def parsed(*words):
        return ParlaiParser(True, True).parse_args([*words, "--datapath=a_b"])["datapath"]

    assert parsed("-m", "repeat_label").endswith("a-b")
    assert parsed("-m", "pmem").endswith("a_b")
    assert parsed("-m", "repeat_label", "-t", "slot_tagging").endswith("a_b")


def test_nesterov_starts_on_dialogs_of_one_turn(tmp_path):
    turn = {"speaker": "user", "text": "to Bari", "spans": [{"slot": "to", "start": 3, "end": 7}]}
    longer = {"turns": [turn, {"speaker": "system", "text": "Where?"}, turn]}
    write_jsonl(tmp_path / "train.jsonl", [{"turns": [turn]}] * 30 + [longer])
    flags = f"-m ssdmn -t slot_tagging --dialogs {tmp_path} --optimizer nesterov --min-dialogs 1"
    _, report = TrainModel.main(*f"{flags} -bs 1 --dialogs-per-update 1 -tstep 99".split())
    assert report["slot_f1"] == 1
    with pytest.raises(SystemExit, match="leave out --eval-dynamic-batching"):
        TrainModel.main(*f"{flags} --eval-dynamic-batching full".split())


class Planted:
    def __reduce__(self):
        return os.getcwd, ()


def test_a_stock_checkpoint_is_unpickled_only_after_a_warning(tmp_path, monkeypatch):
    task, path = "-t integration_tests:overfit", tmp_path / "stock"
    TrainModel.main(*f"-m test_agents/unigram {task} -mf {path} -tstep 1 -lr 0".split())
    events = []
    monkeypatch.setattr("parlai.utils.logging.warning", events.append)
    states = torch.load(path, weights_only=False)
    for planted in (None, Planted()):
        torch.save({**states, "planted": planted}, path)
        assert EvalModel.main(*f"{task} -mf {path} -ne 1".split())["exs"]
        assert any("will unpickle" in each for each in events) == bool(planted)


def test_training_can_use_the_candidates_that_evaluation_has_tabulated(tmp_path):
    line = "text:{0}\tlabels:{0}\tlabel_candidates:tea|milk\tepisode_done:True\n"
    (path := tmp_path / "drinks.txt").write_text((line.format("tea") + line.format("milk")) * 9)
    flags = f"-m pmem -t fromfile:parlaiformat --fromfile-datapath {path} --encoder none"
    flags += " --min-dialogs 1 -bs 2 --dialogs-per-update 4 -vstep 1 -tstep 12 -vp -1"
    assert TrainModel.main(*flags.split())[1]["exs"] == 18
