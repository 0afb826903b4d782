"""Servers for the tests: a real `pmem` process, or an application in a thread of this one."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import requests
import uvicorn
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

STORED = Path(__file__).with_name("migrations") / "stored/format_1"


class Client:
    def __init__(self, url, token=None):
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def call(self, method, path, json=None, headers=(), **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            headers = self.headers | dict(headers)
            return session.request(
                method, self.url + path, json=json, headers=headers, timeout=20, **options
            )

    def ok(self, method, path, json=None):
        response = self.call(method, path, json)
        assert response.ok, response.text
        return response.json() if response.content else None


class Process(Client):
    def __init__(self, process, token):
        self.process = process
        line = process.stdout.readline()
        assert line.startswith("Listening on http://127.0.0.1:"), line + process.stdout.read()
        super().__init__(line.split()[-1], token)

    def stop(self, signal):
        """The exit status, and all that it printed after its address."""
        self.process.send_signal(signal)
        return self.process.wait(20), self.process.stdout.read()


@contextmanager
def pmem(*arguments, token=None):
    command = [Path(sys.executable).with_name("pmem"), *map(str, arguments), "--port", "0"]
    command += ["--token", token] if token else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    at_a_terminal = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # even under nohup
    with subprocess.Popen(command, preexec_fn=at_a_terminal, **pipes) as process:
        try:
            yield Process(process, token)
        finally:
            process.kill()


@contextmanager
def redis_server(folder):
    """The URL of a real one."""
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"redis-server --bind 127.0.0.1 --port {port} --appendonly yes".split()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept" in line for line in process.stdout)
            yield f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def running(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(f"http://127.0.0.1:{listener.getsockname()[1]}")
        finally:
            server.should_exit = True
            thread.join()


def refusal(response):
    return f"{response.status_code} {response.json()['detail']}"


def wait_for(condition):
    return WebDriverWait(None, 10, 0.02).until(lambda _: condition())


def find(browser, selector):
    return wait_for(lambda: browser.find_elements(By.CSS_SELECTOR, selector))[0]


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
    return browser.execute_script(script, selector)
