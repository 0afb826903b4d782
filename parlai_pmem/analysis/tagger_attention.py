"""What a tagger reads in its memories for each word, with a label for each entry."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import torch

from parlai_pmem.analysis.attention import Entry, Label, heaviest, turn_name
from parlai_pmem.analysis.probes import watching
from parlai_pmem.dialogs.events import SYSTEM, USER, Dialog, Say, Turn
from parlai_pmem.tagging.batch import WORDS_REMEMBERED
from parlai_pmem.tagging.features import pair_turns
from parlai_pmem.tagging.layers.memory import Memory
from parlai_pmem.tagging.markup import SYSTEM_PREFIX, write_system_turn
from parlai_pmem.tagging.tagger import TaggedSpan, Tagger

FOLDED_ENTRIES = 40  # under the row of the others


class TaggedTurn(NamedTuple):
    spans: list[TaggedSpan]
    is_wrong: bool
    words: list[str]
    attention: dict[str, list[Entry]]  # with a weight for each word


@torch.inference_mode()
def explain(tagger: Tagger, dialog: Dialog) -> dict[int, TaggedTurn]:
    """Each user turn by its position. The dialog is tagged a turn at a time, as a live one is."""
    memories = cast(dict[str, Memory], dict(tagger.network.memories.items()))
    conversation, explained = tagger.start(), {}
    # A memory's entry tells only the first user turn that may read it, so labels are filed by that.
    filed: dict[tuple[str, int], list[Label]] = defaultdict(list)
    positions = (at for at, turn in enumerate(dialog.turns) if turn.speaker == USER)
    for now, (at, (said, turn)) in enumerate(zip(positions, pair_turns(dialog.turns), strict=True)):
        for name, delay, label in _new_entries(tagger, said, turn, at):
            filed[name, now + delay].append(label)
        with watching(memories) as calls:
            [[spans]] = tagger.advance([conversation], [[*said, turn]])
        attention = {}
        for name, [((queries, turns, entries), _)] in calls.items():
            since = entries.since[0].tolist()
            unused = {each: iter(filed[name, now + each]) for each in since}
            labels = [next(unused[each]) for each in since]
            weights = memories[name].attention(queries, turns, entries)[0]
            attention[f"{name} memory"] = heaviest(weights.T, labels.__getitem__, FOLDED_ENTRIES)
        is_wrong = {each.span for each in spans} != set(turn.spans)
        words = tagger.vocabulary.tokenize(turn.text).texts
        explained[at] = TaggedTurn(spans, is_wrong, words, attention)
    return explained


def _new_entries(
    tagger: Tagger, said: Sequence[Turn], turn: Turn, position: int
) -> Iterator[tuple[str, int, Label]]:
    """What one exchange adds, in order: to which memory, and readable how many turns from now."""
    config, user = tagger.config, turn_name(position, USER)
    if config.user_memory == "words":
        words = tagger.vocabulary.tokenize(turn.text).texts[-WORDS_REMEMBERED:]
        yield from (("user", 1, (user, word)) for word in words)
    elif config.user_memory == "utterances":
        yield "user", 1, (user, turn.text)
    system = turn_name(position - 1, SYSTEM) if said else "silence"
    if config.system_memory == "utterances":
        yield "user", 0, (system, " ".join(each.text for each in said))
    else:
        lines = (
            write_system_turn(each._replace(text="")) for each in said if isinstance(each, Say)
        )
        yield "system", 0, (system, "".join(lines).replace(SYSTEM_PREFIX, "").strip())
