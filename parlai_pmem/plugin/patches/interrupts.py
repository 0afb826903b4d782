"""Ctrl-C ends a `parlai` command that runs one of our agents at once, and without a traceback.

That is safe, as each file is written whole or not at all. A `KeyboardInterrupt` wouldn't do:
ParlAI swallows one that comes while it saves, and trains on.
"""

import signal
import sys
from contextlib import suppress

from parlai_pmem.plugin.patches.our_runs import names_our_agent
from parlai_pmem.plugin.process import is_parlai_command


def end_at_once() -> None:
    if is_parlai_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        with suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def cover_start_up() -> None:
    """ParlAI imports for seconds before it reads its arguments, so we glance at them first."""
    if names_our_agent(sys.argv[1:]):
        end_at_once()
