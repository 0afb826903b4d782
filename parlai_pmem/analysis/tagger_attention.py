"""What a tagger reads in its memories for each word, with a name for each entry."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import torch

from parlai_pmem.analysis.probes import watching
from parlai_pmem.dialogs.dialog import SYSTEM, USER, Dialog, Turn
from parlai_pmem.tagging.batch import WORDS_REMEMBERED
from parlai_pmem.tagging.config import TaggerConfig
from parlai_pmem.tagging.features import pair_turns
from parlai_pmem.tagging.markup import SYSTEM_PREFIX, write_system_turn
from parlai_pmem.tagging.memory import Memory
from parlai_pmem.tagging.tagger import TaggedSpan, Tagger
from parlai_pmem.tagging.tokens import tokenize

SHOWN_ENTRIES = 3
LEAST_WEIGHT = 0.01


class Entry(NamedTuple):
    position: int  # of its turn in the dialog
    text: str


class Word(NamedTuple):
    text: str
    slots: list[str]
    attention: dict[str, list[tuple[Entry, float]]]  # each memory's heaviest entries


class TaggedTurn(NamedTuple):
    spans: list[TaggedSpan]
    words: list[Word]
    is_wrong: bool


@torch.inference_mode()
def explain(tagger: Tagger, dialog: Dialog) -> dict[int, TaggedTurn]:
    """Each user turn by its position. The dialog is tagged a turn at a time, as a live one is."""
    memories = cast(dict[str, Memory], dict(tagger.network.memories.items()))
    conversation, explained = tagger.start(), {}
    # A memory's entry tells only the first user turn that may read it, so names are filed by that.
    names: dict[tuple[str, int], list[Entry]] = defaultdict(list)
    positions = (at for at, turn in enumerate(dialog.turns) if turn.speaker == USER)
    for now, (at, (said, turn)) in enumerate(zip(positions, pair_turns(dialog.turns), strict=True)):
        for name, delay, entry in _new_entries(tagger.config, said, turn, at):
            names[name, now + delay].append(entry)
        with watching(memories) as calls:
            [[spans]] = tagger.advance([conversation], [[*said, turn]])
        words = [
            Word(text, [span.slot for span in spans if span.start <= start < span.end], {})
            for text, start, _ in zip(*tokenize(turn.text), strict=True)
        ]
        for name, [((queries, turns, contents), _)] in calls.items():
            since = contents.since[0].tolist()
            unused = {each: iter(names[name, now + each]) for each in since}
            entries = [next(unused[each]) for each in since]
            weights = memories[name].attention(queries, turns, contents)[0].tolist()
            for word, row in zip(words, weights, strict=True):
                word.attention[name] = _heaviest(entries, row)
        explained[at] = TaggedTurn(spans, words, {each.span for each in spans} != set(turn.spans))
    return explained


def _new_entries(
    config: TaggerConfig, said: Sequence[Turn], turn: Turn, position: int
) -> Iterator[tuple[str, int, Entry]]:
    """What one exchange adds, in order: to which memory, and readable how many turns from now."""
    if config.user_memory == "words":
        words = tokenize(turn.text).texts[-WORDS_REMEMBERED:]
        yield from (("user", 1, Entry(position, word)) for word in words)
    elif config.user_memory == "utterances":
        yield "user", 1, Entry(position, turn.text)
    if config.system_memory == "utterances":
        name, text = "user", " ".join(each.text for each in said) or "(silence)"
    else:
        acts = (write_system_turn(Turn(SYSTEM, "", acts=each.acts)) for each in said)
        name = "system"
        text = "".join(each.removeprefix(SYSTEM_PREFIX) for each in acts).strip() or "(no acts)"
    yield name, 0, Entry(position - bool(said), text)


def _heaviest(entries: Sequence[Entry], weights: Sequence[float]) -> list[tuple[Entry, float]]:
    weighed = [each for each in zip(entries, weights, strict=True) if each[1] >= LEAST_WEIGHT]
    return sorted(weighed, key=lambda each: -each[1])[:SHOWN_ENTRIES]
