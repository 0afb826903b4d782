"""The tagger's speed beside fine-tuned MiniLM's, in CPU seconds on one thread.

The tagger trains in full. The peer's schedule is fixed, so a sample of it is timed and scaled.
"""

import random
from collections.abc import Iterator

import tagger_peer
import torch
from measuring import Row
from tagger_runs import CORPORA, corpus_of, run_ours, timed

SAMPLED_POOLS = 4  # of 8 updates each


def table() -> Iterator[Row]:
    torch.set_num_threads(1)
    return (_row(f"slot_tagging:{corpus}") for corpus in CORPORA)


def _row(task: str) -> Row:
    ours = run_ours(task, ["-m", "ssdmn"], seed=0)
    training, tagging = _peer_seconds(task)
    return {
        "Corpus": task.removeprefix("slot_tagging:"),
        "Training, s": ours["train_seconds"],
        "MiniLM's training, s": training,
        "Training ratio": training / ours["train_seconds"],
        "Tagging, ms": 1000 * ours["tag_seconds"],
        "MiniLM's tagging, ms": 1000 * tagging,
        "Tagging ratio": tagging / ours["tag_seconds"],
        "Test F1": 100 * ours["f1"],
        "Live turn, ms": ours["live_ms"],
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
