import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from selenium import webdriver

BIN = Path(sys.executable).parent


def pytest_configure(config):
    if config.getoption("markexpr") != "gpu":  # the other tests expect a CPU's exact results
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)  # the tests run two at a time


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device, and -m gpu")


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
            timeout=600,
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


@pytest.fixture
def browser(chromium):
    """Without an earlier test's page or messages."""
    chromium.get("about:blank")
    chromium.get_log("browser")
    return chromium


@pytest.fixture(scope="session")
def chromium():
    """The system's Chromium. Given both paths, Selenium downloads nothing."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in ("gpu", "quic", "background-networking", "component-update", "dev-shm-usage"):
        options.add_argument(f"--disable-{flag}")
    options.add_argument("--headless")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # or it won't start as root
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture(autouse=True)
def _own_datapath(tmp_path, monkeypatch):
    """ParlAI's scripts, when called in this process, mustn't write into site-packages."""
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "data"))


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Once ParlAI is imported, our records go to its logger, where pytest doesn't see them."""
    monkeypatch.setattr(logging.getLogger("parlai_pmem"), "parent", logging.getLogger())
    return caplog
