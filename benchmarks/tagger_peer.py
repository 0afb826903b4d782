"""The tagger's peer: MiniLM fine-tuned to tag tokens, given the last system turn and its acts."""

import copy
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from parlai_pmem.dialogs import bio
from parlai_pmem.dialogs.corpus import Corpus
from parlai_pmem.dialogs.events import SYSTEM, Dialog, Span, Turn
from parlai_pmem.model import seed_everything
from parlai_pmem.tagging.scoring import SpanCounts

NAME = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZE = 16
POOL = 8 * BATCH_SIZE  # turns that are sorted by length together
LEAST_EPOCHS = 3
LEAST_UPDATES = 400  # small corpora need more epochs
VALIDATIONS = 3
IGNORED = -100


class Example(NamedTuple):
    turn: Turn
    encoding: Any
    positions: list[int]  # of the user's word pieces


class Peer:
    def __init__(self, corpus: Corpus, seed: int) -> None:
        seed_everything(seed)
        self.corpus = corpus
        turns = (turn for dialog in corpus.dialogs("train") for turn in dialog.turns)
        self.slots = sorted({span.slot for turn in turns for span in turn.spans})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
        self.network = transformers.AutoModelForTokenClassification.from_pretrained(
            NAME, num_labels=bio.tag_count(len(self.slots))
        )

    def train(self, learning_rate: float) -> int:
        """AdamW with warm-up and linear decay, keeping the best weights. Returns turns seen."""
        examples = self.examples(self.corpus.dialogs("train"))
        epochs, updates = plan(len(examples))
        optimizer = self.optimizer(learning_rate)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, updates // 10, updates)
        best_f1, best_weights = -1.0, {}
        for epoch in range(epochs):
            for batch in shuffled_batches(examples):
                self.update(batch, optimizer)
                schedule.step()
            if epoch >= epochs - VALIDATIONS:
                f1 = self.score(self.corpus.dialogs("valid")).f1
                if f1 > best_f1:
                    best_f1, best_weights = f1, copy.deepcopy(self.network.state_dict())
        self.network.load_state_dict(best_weights)
        return epochs * len(examples)

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.network.parameters(), learning_rate, fused=True)

    def update(self, batch: Sequence[Example], optimizer: torch.optim.Optimizer) -> None:
        self.network.train()
        inputs = self._pad(batch)
        labels = torch.full_like(inputs["input_ids"], IGNORED)
        for row, example in zip(labels, batch, strict=True):
            row[example.positions] = torch.tensor(self._tags(example), dtype=torch.long)
        self.network(**inputs, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    @torch.inference_mode()
    def score(self, dialogs: Sequence[Dialog]) -> SpanCounts:
        self.network.eval()
        examples = sorted(self.examples(dialogs), key=_length)
        counts = SpanCounts()
        for at in range(0, len(examples), 64):
            batch = examples[at : at + 64]
            best = self.network(**self._pad(batch)).logits.argmax(-1)
            for tags, example in zip(best, batch, strict=True):
                offsets = _offsets(example)
                spans = [
                    Span(self.slots[slot], offsets[first][0], offsets[after - 1][1])
                    for slot, first, after in bio.chunks_from_tags(tags[example.positions].tolist())
                ]
                counts.add(example.turn.spans, spans)
        return counts

    def examples(self, dialogs: Sequence[Dialog]) -> list[Example]:
        examples = []
        for dialog in dialogs:
            context = ""
            for turn in dialog.turns:
                if turn.speaker == SYSTEM:
                    acts = (" ".join([act, *slots]) for act, slots in turn.acts.items())
                    context = f"{' ; '.join(acts).replace('_', ' ')} : {turn.text}"
                    continue
                encoding = self.tokenizer([context], [turn.text]).encodings[0]
                positions = [at for at, part in enumerate(encoding.sequence_ids) if part == 1]
                examples.append(Example(turn, encoding, positions))
        return examples

    def _tags(self, example: Example) -> list[int]:
        offsets = _offsets(example)
        chunks = [
            (
                self.slots.index(span.slot),
                sum(end <= span.start for _, end in offsets),
                sum(start < span.end for start, _ in offsets),
            )
            for span in example.turn.spans
        ]
        return bio.tags_from_chunks(chunks, len(offsets))

    def _pad(self, batch: Sequence[Example]) -> Any:
        rows = [
            {"input_ids": each.encoding.ids, "token_type_ids": each.encoding.type_ids}
            for each in batch
        ]
        return self.tokenizer.pad(rows, return_tensors="pt")


def plan(turns: int) -> tuple[int, int]:
    """The epochs and the updates that a training split of this size gets."""
    per_epoch = math.ceil(turns / BATCH_SIZE)
    epochs = max(LEAST_EPOCHS, math.ceil(LEAST_UPDATES / per_epoch))
    return epochs, epochs * per_epoch


def _offsets(example: Example) -> list[tuple[int, int]]:
    offsets = example.encoding.offsets
    return [offsets[at] for at in example.positions]


def _length(example: Example) -> int:
    return len(example.encoding)


def shuffled_batches(examples: Sequence[Example]) -> Iterator[list[Example]]:
    """Batches of like lengths, so that the peer isn't charged for padding."""
    shuffled = random.sample(examples, len(examples))
    for at in range(0, len(shuffled), POOL):
        pool = sorted(shuffled[at : at + POOL], key=_length)
        batches = [pool[start : start + BATCH_SIZE] for start in range(0, len(pool), BATCH_SIZE)]
        yield from random.sample(batches, len(batches))
