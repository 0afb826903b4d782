"""Parses `pmem`'s arguments. Each subcommand is imported only when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from parlai_pmem.config import MIN_DIALOGS, flag
from parlai_pmem.dialogs.corpus import SPLITS
from parlai_pmem.errors import InputError
from parlai_pmem.serving.limits import Limits


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pmem", description="Tools around -m pmem and -m ssdmn.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="Write a small assistant to edit.")
    init.add_argument("folder", type=Path, metavar="DIR", help="A new folder.")
    init.set_defaults(module="parlai_pmem.commands.init")

    rasa = commands.add_parser("import", help="Turn a Rasa project into a folder of ours.")
    rasa.add_argument("project", type=Path, metavar="DIR", help="The folder of domain.yml.")
    rasa.add_argument("--out", type=Path, metavar="DIR", help="Default: DIR/pmem.")
    rasa.set_defaults(module="parlai_pmem.commands.import_rasa")

    teach = commands.add_parser("teach", help="Correct a folder's assistant, in the browser.")
    teach.add_argument("folder", type=Path, metavar="DIR", help="The folder of assistant.yaml.")
    teach.add_argument("-mf", dest="model", type=Path, help="To start from. Default: DIR/model.")
    teach.add_argument("--logs", type=Path, metavar="FILE", help="Default: DIR/train.jsonl.")
    teach.add_argument("--port", type=int, default=8000, help="Default: %(default)s.")
    teach.set_defaults(module="parlai_pmem.commands.teach")

    test = commands.add_parser(
        "test", help="Hold the test conversations, and show each difference."
    )
    test.add_argument("model", type=Path, metavar="MODEL", help="A ranker's file or zoo name.")
    test.add_argument("folder", type=Path, metavar="DIR", help="That of test.jsonl, or a file.")
    test.set_defaults(module="parlai_pmem.commands.test")

    check = commands.add_parser("check", help="Find the faults and limits of a dialogs folder.")
    check.add_argument("folder", type=Path, metavar="DIR", help="The folder of train.jsonl.")
    check.set_defaults(module="parlai_pmem.commands.check")

    draft = commands.add_parser("draft", help="Write a folder's assistant.yaml from its dialogs.")
    draft.add_argument("folder", type=Path, metavar="DIR", help="The folder of train.jsonl.")
    draft.add_argument("--out", type=Path, metavar="FILE", help="Default: DIR/assistant.yaml.")
    draft.set_defaults(module="parlai_pmem.commands.draft")
    for command in (check, draft):
        command.add_argument(
            "--min-dialogs",
            type=_positive,
            default=MIN_DIALOGS,
            metavar="N",
            help="As in training. Default: %(default)s.",
        )

    demo = commands.add_parser("demo", help="Train on the demo domain, and show a conversation.")
    demo.add_argument(
        "-mf", "--model-file", type=Path, default="models/demo", help="Default: %(default)s."
    )
    demo.set_defaults(module="parlai_pmem.plugin.demo")

    zoo = commands.add_parser("zoo", help="List the ready-made models, or show one's card.")
    zoo.add_argument("name", nargs="?", metavar="MODEL", help="As zoo:pmem/demo/model.")
    zoo.set_defaults(module="parlai_pmem.commands.zoo")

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
    analyze.add_argument("model", type=Path, metavar="MODEL", help="A file, or a zoo name.")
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

    simulate = commands.add_parser("simulate", help="Measure whole conversations, live.")
    simulate.add_argument("model", type=Path, metavar="MODEL", help="A ranker's file or zoo name.")
    simulate.add_argument(
        "--tagger", type=Path, metavar="MODEL", help="A tagger's file or zoo name."
    )
    _add_tools(simulate)
    users = simulate.add_mutually_exclusive_group(required=True)
    users.add_argument("-t", "--task", help="personalized_babi:small:5 or response_ranking:demo.")
    users.add_argument("--dialogs", type=Path, metavar="DIR", help="Replay its test split's users.")
    simulate.add_argument(
        "--conversations", type=_positive, default=500, metavar="N", help="Default: %(default)s."
    )
    simulate.add_argument("--typos", type=_share, default=0, help="The share of words with one.")
    simulate.add_argument(
        "--changes", type=_share, default=0, help="The share of users who change their mind."
    )
    simulate.add_argument(
        "--people", action="store_true", help="Say yes, no and goodbye in SGD's users' sentences."
    )
    simulate.add_argument("--seed", type=int, default=0)
    simulate.add_argument(
        "--show", type=_positive, default=0, metavar="N", help="Print N failures."
    )
    simulate.set_defaults(module="parlai_pmem.commands.simulate")

    serve = commands.add_parser("serve", help="Serve an HTTP API, and a page to chat on.")
    serve.add_argument("model", type=Path, metavar="MODEL", help="A ranker's file or zoo name.")
    serve.add_argument("--tagger", type=Path, metavar="MODEL", help="A tagger's file or zoo name.")
    _add_tools(serve)
    serve.add_argument(
        "--tool-timeout",
        type=_positive,
        default=10,
        metavar="N",
        help="In seconds. Default: %(default)s.",
    )
    serve.add_argument("--kb", type=Path, metavar="CSV", help="In place of the model's items.")
    serve.add_argument("--fallback", metavar="TEXT", help="The reply to what isn't understood.")
    serve.add_argument("--caution", type=float, help="Decline turns less likely to be in scope.")
    serve.add_argument("--no-match", metavar="TEXT", help="The reply to an empty look-up.")
    serve.add_argument("--log", type=Path, metavar="FILE", help="Append the conversations to it.")
    serve.add_argument(
        "--store",
        default=os.environ.get("PMEM_STORE"),
        metavar="URL",
        help="Keeps conversations: an SQLite file, or redis://HOST. Default: $PMEM_STORE.",
    )
    serve.add_argument(
        "--workers", type=_positive, default=1, metavar="N", help="Processes; they need a --store."
    )
    _add_address(serve)
    for limit in fields(Limits):
        serve.add_argument(
            flag(limit.name),
            type=_positive,
            default=limit.default,
            metavar="N",
            help=f"{limit.metadata['help']} Default: %(default)s.",
        )
    serve.set_defaults(module="parlai_pmem.commands.serve")

    judge = commands.add_parser("judge", help="Let people compare two rankers, blind.")
    judge.add_argument("model_a", nargs="?", type=Path, metavar="MODEL_A")
    judge.add_argument("model_b", nargs="?", type=Path, metavar="MODEL_B")
    judge.add_argument(
        "--scores", type=Path, default="scores.jsonl", metavar="FILE", help="Default: %(default)s."
    )
    judge.add_argument("--report", action="store_true", help="Only report on the scores so far.")
    judge.add_argument(
        "--profiles", type=_positive, default=20, metavar="N", help="Default: %(default)s."
    )
    judge.add_argument(
        "--goals", type=Path, metavar="FILE", help="One a line. Default: from the knowledge base."
    )
    judge.add_argument("--seed", type=int, default=0, help="Of the profiles and goals.")
    _add_address(judge)
    judge.set_defaults(module="parlai_pmem.commands.judge")

    options = vars(parser.parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' text may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(import_module(options.pop("module")).run(**options))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _add_tools(command: argparse.ArgumentParser) -> None:
    command.add_argument("--tools", type=Path, metavar="FILE.py", help="A function for each tool.")


def _add_address(command: argparse.ArgumentParser) -> None:
    command.add_argument("--host", default="127.0.0.1", help="Off loopback, a token is needed.")
    command.add_argument(
        "--port", type=int, default=8000, help="0 picks a free one. Default: %(default)s."
    )
    command.add_argument(
        "--token",
        default=os.environ.get("PMEM_TOKEN") or None,
        help="What clients must send as a bearer token. Default: $PMEM_TOKEN.",
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} isn't a whole number from 1")
    return int(text)


def _share(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} isn't a number from 0 to 1")
    return float(text)
