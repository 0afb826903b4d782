"""What the readers of slot data in other people's formats share."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from parlai_pmem.dialogs.events import Acts, Span, UserTurn
from parlai_pmem.errors import InputError


@contextmanager
def reading_json(path: Path) -> Iterator[Any]:
    """A corpus file's content. If the block can't take it apart, the file is damaged."""
    try:
        yield json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: is damaged; delete its folder to download it again") from None


def group_acts(pairs: Iterable[tuple[str, str | None]]) -> Acts:
    """Acts from (act, slot) pairs. An act that targets no slot is kept."""
    acts: dict[str, list[str | None]] = {}
    for act, slot in pairs:
        acts.setdefault(act.lower(), []).append(slot)
    return {act: tuple(dict.fromkeys(filter(None, slots))) for act, slots in acts.items()}


def turn_from_tokens(tokens: Sequence[str], chunks: Iterable[tuple[str, int, int]]) -> UserTurn:
    """A user turn of the tokens joined by spaces. A chunk is (slot, first token, token after)."""
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    spans = tuple(Span(slot, starts[first], starts[after] - 1) for slot, first, after in chunks)
    return UserTurn(" ".join(tokens), spans)
