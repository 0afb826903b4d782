"""Parses `pmem`'s arguments. Each subcommand is imported only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from parlai_pmem.dialogs.corpus import SPLITS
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

    analyze = commands.add_parser("analyze", help="Write a page on what a model has learnt.")
    analyze.add_argument("model", type=Path, metavar="MODEL", help="A ranker's or a tagger's file.")
    analyze.add_argument("-t", "--task", default="", help="Default: the one in MODEL.opt.")
    analyze.add_argument("--dialogs", type=Path, metavar="DIR", help="Your own, not a task's.")
    analyze.add_argument("--split", choices=SPLITS, default="test", help="Default: %(default)s.")
    analyze.add_argument(
        "--dialog",
        action="extend",
        nargs="+",
        default=[],
        metavar="ID_OR_NUMBER",
        help="Dialogs to show turn by turn. Default: a dozen, with the commonest mistakes.",
    )
    analyze.add_argument(
        "--by",
        default="",
        metavar="ATTRIBUTES",
        help="To group profiles by, as gender,age. Default: those that the responses depend on.",
    )
    analyze.add_argument(
        "--columns", default="", help="To compare the preference for, as phone,social_media."
    )
    analyze.add_argument(
        "--max-dialogs",
        type=_positive,
        default=2000,
        metavar="N",
        help="Measure a sample of a larger split. Default: %(default)s.",
    )
    analyze.add_argument("--out", type=Path, metavar="DIR", help="Default: MODEL.analysis.")
    analyze.set_defaults(module="parlai_pmem.commands.analyze")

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
