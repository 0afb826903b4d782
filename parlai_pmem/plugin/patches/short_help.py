"""A `--help` of one screen for our agents. ParlAI's has 450 lines, and stays as `--helpall`."""

import argparse
from collections.abc import Collection
from functools import partial

from parlai.core.params import ParlaiParser

# ParlAI's flags that matter here, in our words.
_PARLAIS = {
    "task": "A corpus, as personalized_babi:small:5 or slot_tagging:sim_m. For your own dialogs: "
    "response_ranking or slot_tagging, with --dialogs DIR.",
    "model_file": "The model's file. A trained one may be named, as zoo:pmem/demo/model.",
    "init_opt": "A preset, as pmem/paper/memn2n or ssdmn/paper/ssdmn.",
    "datatype": "The split to read: train, valid or test.",
    "datapath": "Where downloaded corpora are kept.",
    "num_epochs": "Train for exactly this many passes over the data.",
    "max_train_time": "Train for exactly this many seconds.",
    "seed": "Another seed gives another model.",
    "num_examples": "Stop after this many turns.",
    "report_filename": "Write the figures to this JSON file.",
    "no_cuda": "Leave the GPU alone.",
}
_OF_DATA = ("task", "datatype", "init_opt")
_OF_OUR_TASKS = ("dialogs", "oov")
_MORE = "--helpall lists every option, and docs/options.md explains all of ours."


def shorten(parser: ParlaiParser, ours: Collection[str]) -> None:
    """`ours` are the agent's flags to show, by their names in `opt`."""
    reveal = parser._unsuppress_hidden  # which --helpall calls first

    def reveal_all() -> None:
        vars(parser).pop("format_help", None)
        reveal()

    parser.format_help = partial(_format, parser, [*_PARLAIS, *_OF_OUR_TASKS, *ours])
    parser._unsuppress_hidden = reveal_all


def _format(parser: ParlaiParser, shown: Collection[str]) -> str:
    layout = partial(argparse.HelpFormatter, max_help_position=30, width=100)
    short = argparse.ArgumentParser(
        parser.prog, "%(prog)s [options]", epilog=_MORE, formatter_class=layout, add_help=False
    )
    unused = _OF_DATA if parser.get_default("interactive_mode") else ()
    actions = {action.dest: action for action in parser._actions if action.dest not in unused}
    for action in filter(None, map(actions.get, shown)):
        long, *others = action.option_strings  # ParlAI has turned -mf into --mf
        names = [name[1:] for name in others[-1:] if len(name) < len(long)]
        text = _PARLAIS.get(action.dest) or action.help
        if action.dest not in _PARLAIS and isinstance(action.default, int | float):
            text += f" Default: {str(action.default).lower()}."
        short.add_argument(*names, long, action="store_true", help=text)
    return short.format_help()
