"""The tagger's speed beside fine-tuned MiniLM's: `python benchmarks/tagger_speed.py [CORPUS...]`.

The tagger trains in full. The peer's schedule is fixed, so a sample of it is timed and scaled.
"""

import argparse
import random
from collections.abc import Iterator, Sequence

import tagger_peer
import torch
from parlai.utils import logging
from tagger_runs import CORPORA, corpus_of, print_table, run_ours, timed

TASKS = tuple(f"slot_tagging:{corpus}" for corpus in CORPORA)
SAMPLED_POOLS = 4  # of 8 updates each


def table(tasks: Sequence[str], flags: Sequence[str] = ()) -> Iterator[dict[str, object]]:
    """A row for each task, in CPU seconds on one thread. `flags` go to `parlai train_model`."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield from (_row(task, flags) for task in tasks)
    finally:
        torch.set_num_threads(threads)


def _row(task: str, flags: Sequence[str]) -> dict[str, object]:
    ours = run_ours(task, ["-m", "ssdmn", *flags], seed=0)
    training, tagging = _peer_seconds(task)
    return {
        "Corpus": task.removeprefix("slot_tagging:"),
        "Training, s": round(ours["train_seconds"], 1),
        "MiniLM's training, s": round(training),
        "Training ratio": round(training / ours["train_seconds"], 1),
        "Tagging, s": round(ours["tag_seconds"], 3),
        "MiniLM's tagging, s": round(tagging, 2),
        "Tagging ratio": round(tagging / ours["tag_seconds"], 1),
        "Test F1": round(100 * ours["f1"], 1),
        "Live turn, ms": round(ours["live_ms"], 1),
    }


def _peer_seconds(task: str) -> tuple[float, float]:
    """Of its whole training, estimated, and of tagging the test split."""
    corpus = corpus_of(task)
    peer = tagger_peer.Peer(corpus, seed=0)
    examples, reading = timed(lambda: peer.examples(corpus.dialogs("train")))
    sample = random.sample(examples, min(len(examples), SAMPLED_POOLS * tagger_peer.POOL))
    batches, optimizer = list(tagger_peer.shuffled_batches(sample)), peer.optimizer(1e-4)
    peer.update(batches[0], optimizer)  # the first one also allocates
    _, sampled = timed(lambda: [peer.update(batch, optimizer) for batch in batches])
    epochs, _ = tagger_peer.plan(len(examples))
    updating = sampled * epochs * len(examples) / len(sample)

    _, tagging = timed(lambda: peer.score(corpus.dialogs("test")))
    valid, test = (len(peer.examples(corpus.dialogs(split))) for split in ("valid", "test"))
    return reading + updating + tagger_peer.VALIDATIONS * tagging * valid / test, tagging


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=CORPORA, help="Such as sgd:Buses_1.")
    corpora = parser.parse_args().corpora
    logging.set_log_level("ERROR")
    rows = list(table([f"slot_tagging:{corpus}" for corpus in corpora]))
    print_table(list(rows[0]), *(list(row.values()) for row in rows))


if __name__ == "__main__":
    main()
