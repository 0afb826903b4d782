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

    options = vars(parser.parse_args(arguments))
    try:
        return int(import_module(options.pop("module")).run(**options))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
