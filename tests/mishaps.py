"""Real processes of `parlai train_model` that are killed, or run out of space, as they write."""

import multiprocessing
import os
import resource
import signal
import sys
from itertools import count
from pathlib import Path

from parlai.scripts.train_model import TrainModel

# Forked from one process that has done the slow imports.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "parlai.scripts.train_model",
        "parlai_pmem.plugin.agents.pmem",
        "torch._dynamo",
        "pandas",
        "pytest",
    ]
)


def train_until_write(flags, folder, nth, *, is_killed):
    """The nth file that is opened for writing in the folder gets ten bytes.

    Returns the exit status, and the message if training ended with one.
    """
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    arguments = (flags, Path(folder).resolve(), nth, is_killed, dict(os.environ), sender)
    process = _CONTEXT.Process(target=_train, args=arguments)
    process.start()
    process.join()
    return process.exitcode, receiver.recv() if receiver.poll() else None


def _train(flags, folder, nth, is_killed, environment, sender):
    os.environ.update(environment)
    for stream in (1, 2):  # pytest's are files, which the limit would hit first
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    writes = count(1)

    def watch(event, details):
        is_write = event == "open" and details[1] in ("w", "a") and not isinstance(details[0], int)
        if is_write and Path(details[0]).resolve().parent == folder and next(writes) == nth:
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    sys.addaudithook(watch)
    try:
        TrainModel.main(*flags.split())
    except SystemExit as stop:
        sender.send(str(stop))
        raise
