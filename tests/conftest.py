import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

BIN = Path(sys.executable).parent


def pytest_configure():
    torch.set_num_threads(1)  # the tests run two at a time


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


class Shell:
    """Runs our installed commands as a user would, in a folder outside the checkout."""

    def __init__(self, folder):
        self.folder = folder
        self.datapath = folder / "data"

    def run(self, program, *arguments, stdin="", check=True):
        environment = {**os.environ, "PARLAI_DATAPATH": str(self.datapath), "OMP_NUM_THREADS": "1"}
        done = subprocess.run(
            [BIN / program, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env=environment,
            timeout=280,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def parlai(self, *arguments, **options):
        return self.run("parlai", *arguments, **options)

    def evaluate(self, *arguments):
        self.parlai("eval_model", *arguments, "--report-filename", "report.json")
        return json.loads((self.folder / "report.json").read_text())["report"]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("shell"))


@pytest.fixture(autouse=True)
def _own_datapath(tmp_path, monkeypatch):
    """ParlAI's scripts, when called in this process, mustn't write into site-packages."""
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "data"))
