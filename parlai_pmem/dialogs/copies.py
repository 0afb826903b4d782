"""Counts a dialog that was logged twice as one."""

from collections import defaultdict
from collections.abc import Sequence

from parlai_pmem.dialogs.events import Dialog

MAX_COPIES = 3


def without_copies(dialogs: Sequence[Dialog]) -> list[Dialog]:
    """A line that was logged twice is one dialog. One that occurs again and again is a script."""
    copies: dict[object, list[Dialog]] = defaultdict(list)
    for each in dialogs:
        copies[each.id, *each.profile.values(), *(turn.text for turn in each.turns)].append(each)
    extra = {each for same in copies.values() if len(same) <= MAX_COPIES for each in same[1:]}
    return [dialog for dialog in dialogs if dialog not in extra]
