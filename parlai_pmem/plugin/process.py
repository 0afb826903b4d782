"""Whose process this is. A program that calls ParlAI from Python keeps its signals and threads."""

import sys
from pathlib import Path


def is_parlai_command() -> bool:
    """`parlai`, or `python -m parlai.scripts.NAME`."""
    if sys.argv[0] == "-m":  # Python is still looking for the module
        return sys.orig_argv[-len(sys.argv)].partition(".")[0] == "parlai"
    main = getattr(sys.modules["__main__"], "__package__", None) or ""
    return Path(sys.argv[0]).stem == "parlai" or main.partition(".")[0] == "parlai"
