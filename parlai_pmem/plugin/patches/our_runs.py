"""Tells from a command's words alone whether it runs one of our agents or tasks."""

import re
from collections.abc import Iterable
from pathlib import Path

from parlai_pmem.model_header import KINDS, resembles_ours

TASKS = ("personalized_babi", "response_ranking", "slot_tagging")

# As in `pmem`, `--model=pmem`, `pmem/ungrounded` and `zoo:pmem/demo/model`.
_AGENT = re.compile(rf"(zoo:)?({'|'.join(KINDS)})(/.*)?")
_TASK = re.compile(rf"(.*,)?({'|'.join(TASKS)})([:,].*)?")


def names_our_agent(words: Iterable[object]) -> bool:
    return any(_AGENT.fullmatch(each) or resembles_ours(Path(each)) for each in _values(words))


def names_our_task(words: Iterable[object]) -> bool:
    return any(map(_TASK.fullmatch, _values(words)))


def _values(words: Iterable[object]) -> list[str]:
    return [word.rpartition("=")[2] for word in words if isinstance(word, str)]
