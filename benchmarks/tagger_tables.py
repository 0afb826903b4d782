"""Measures the tables of docs/tagger.md: `python benchmarks/tagger_tables.py TABLE...`.

Each finished run is appended to the results file, and a run that is there already is not repeated.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import torch
from measuring import print_table
from parlai.utils import logging
from tagger_runs import CORPORA, SGD, run_ours, run_peer

DEFAULT = "-m ssdmn"
PEER = "peer 1e-4"
PEER_RATES = ("1e-4", "3e-4")
ENCODER = (
    "--encoder sentence-transformers/all-MiniLM-L6-v2 --encoder-bfloat16 true "
    "-vstep 300 -vp 3 -tstep 1801"
)

Run = dict[str, Any]
Table = Iterator[Sequence[str]]


class Results:
    def __init__(self, path: Path, seeds: int) -> None:
        self.path, self.seeds = path, range(seeds)
        lines = path.read_text().splitlines() if path.exists() else []
        self.runs = {(r["system"], r["corpus"], r["seed"]): r for r in map(json.loads, lines)}

    def one(self, system: str, corpus: str, seed: int = 0) -> Run:
        """`system` is "peer RATE", or flags for `parlai train_model`."""
        if (system, corpus, seed) not in self.runs:
            task, flags = f"slot_tagging:{corpus}", system.split()
            run = {"system": system, "corpus": corpus, "seed": seed}
            if flags[0] == "peer":
                run |= run_peer(task, float(flags[1]), seed)
            else:
                run |= run_ours(task, flags, seed)
            with self.path.open("a") as file:
                print(json.dumps(run), file=file)
            print(run, file=sys.stderr)
            self.runs[system, corpus, seed] = run
        return self.runs[system, corpus, seed]

    def by_seed(self, system: str, corpora: Sequence[str], figure: str = "f1") -> list[float]:
        """For each seed, the mean over the corpora."""
        return [
            mean(self.one(system, corpus, seed)[figure] for corpus in corpora)
            for seed in self.seeds
        ]


def default(results: Results, _: argparse.Namespace) -> Table:
    yield "Corpus", "F1", "F1, seed 0", "MiniLM's F1"
    for name, corpora in [*((corpus, [corpus]) for corpus in CORPORA), ("SGD, mean", SGD)]:
        ours = results.by_seed(DEFAULT, corpora)
        peer = mean(results.one(PEER, corpus)["f1"] for corpus in corpora)
        yield name, _percent(ours), _percent(ours[:1]), _percent([peer])


def peer_rates(results: Results, _: argparse.Namespace) -> Table:
    yield "Learning rate", "Validation F1 on Hotels_3"
    for rate in PEER_RATES:
        yield rate, _percent([results.one(f"peer {rate}", "sgd:Hotels_3")["valid_f1"]])


def curve(results: Results, _: argparse.Namespace) -> Table:
    yield "Share of the training set", "F1", "Macro F1"
    for divisor in (2**halvings for halvings in range(8)):
        corpus = f"restaurants8k:{divisor}" if divisor > 1 else "restaurants8k"
        scores = (results.by_seed(DEFAULT, [corpus], figure) for figure in ("f1", "macro_f1"))
        yield f"1/{divisor}", *map(_percent, scores)


def encoder(results: Results, arguments: argparse.Namespace) -> Table:
    yield "F1", "Macro F1", "Training, s", "Live, ms"
    system = f"{DEFAULT} {arguments.encoder_flags}"
    f1, macro_f1, seconds, live_ms = (
        results.by_seed(system, ["restaurants8k"], figure)
        for figure in ("f1", "macro_f1", "train_seconds", "live_ms")
    )
    yield _percent(f1), _percent(macro_f1), f"{mean(seconds):.0f}", f"{mean(live_ms):.1f}"


def _percent(scores: Sequence[float]) -> str:
    spread = f" ± {100 * stdev(scores):.1f}" if len(scores) > 1 else ""
    return f"{100 * mean(scores):.1f}{spread}"


def main() -> None:
    tables = {each.__name__: each for each in (default, peer_rates, curve, encoder)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--seeds", type=int, default=3, help="The peer always has one.")
    parser.add_argument("--results", type=Path, default=Path("tagger_results.jsonl"))
    parser.add_argument("--encoder-flags", default=ENCODER)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    logging.set_log_level("ERROR")
    results = Results(arguments.results, arguments.seeds)
    for name in arguments.tables:
        header, *rows = tables[name](results, arguments)
        print_table(dict(zip(header, row, strict=True)) for row in rows)


if __name__ == "__main__":
    main()
