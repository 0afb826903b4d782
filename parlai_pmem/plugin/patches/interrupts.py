"""Ctrl-C ends a `parlai` command that runs one of our agents at once, and without a traceback.

That is safe, as each file is written whole or not at all. A `KeyboardInterrupt` wouldn't do:
ParlAI swallows one that comes while it saves, and trains on.
"""

import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from parlai_pmem.model_header import KINDS, resembles_ours
from parlai_pmem.plugin.process import is_parlai_command

# As in `pmem`, `--model=pmem`, `pmem/ungrounded` and `zoo:pmem/demo/model`.
_OUR_NAME = re.compile(rf"(zoo:)?({'|'.join(KINDS)})(/.*)?")


def end_at_once() -> None:
    if is_parlai_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        with suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def cover_start_up() -> None:
    """ParlAI imports for seconds before it reads its arguments, so we glance at them first."""
    values = (word.rpartition("=")[2] for word in sys.argv[1:])
    if any(_OUR_NAME.fullmatch(each) or resembles_ours(Path(each)) for each in values):
        end_at_once()
