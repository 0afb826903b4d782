"""Parses `pmem`'s arguments. Each subcommand is imported only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from parlai_pmem.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pmem", description="Tools around -m pmem and -m ssdmn.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    check = commands.add_parser("check", help="Find the faults and limits of a dialogs folder.")
    check.add_argument("folder", type=Path, metavar="DIR", help="The folder of train.jsonl.")
    check.set_defaults(module="parlai_pmem.commands.check")

    demo = commands.add_parser("demo", help="Train on the demo domain, and show a conversation.")
    demo.add_argument(
        "-mf", "--model-file", type=Path, default="models/demo", help="Default: %(default)s."
    )
    demo.set_defaults(module="parlai_pmem.plugin.demo")

    board = commands.add_parser("leaderboard", help="Train and compare systems, in a table.")
    board.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="SPEC.yaml | REPORT.json",
        help="A spec, or the name of one of ours; or files from `eval_model --report-filename`.",
    )
    board.add_argument(
        "--out",
        type=Path,
        default="runs",
        help="For tables, models and logs. Default: %(default)s.",
    )
    board.add_argument("--jobs", type=_positive, default=0, help="Cells to run side by side.")
    board.add_argument("--gpus", default="", help="GPUs to share among the jobs, as 0,1.")
    board.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="Run this system or task."
    )
    board.add_argument("--metric", default="", help="Default: slot_f1, or else the accuracy.")
    board.set_defaults(module="parlai_pmem.commands.leaderboard")

    options = vars(parser.parse_args(arguments))
    try:
        return int(import_module(options.pop("module")).run(**options))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} isn't a whole number from 1")
    return int(text)
