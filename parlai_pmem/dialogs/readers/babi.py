"""The bAbI dialog format, in which personalized bAbI and DSTC2 come."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from sys import intern

from parlai_pmem.bulk import without_collections
from parlai_pmem.caching import CACHED_TEXTS
from parlai_pmem.dialogs.events import Dialog, Result, Say, Turn, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError

SILENCE = "<SILENCE>"  # stands where the user took no turn
PROFILE_ATTRIBUTES = ("gender", "age", "diet", "favourite")
_COLUMN_PREFIX = "R_"

_user_turn, _system_turn = lru_cache(CACHED_TEXTS)(UserTurn), lru_cache(CACHED_TEXTS)(Say)


class DialogBuilder:
    """Puts a dialog together from its lines, whether a file or a stock teacher gives them."""

    def __init__(self, *, personalized: bool, place: str = "") -> None:
        self.personalized, self.place = personalized, place
        self.profile: dict[str, str] = {}
        self.known: tuple[str, ...] = ()
        self.turns: list[Turn] = []
        self._ratings: dict[str, float] = {}  # of the results that are being read

    def add_context(self, line: str) -> None:
        """A line that has no response: the profile, a looked-up fact, or a remark on a look-up."""
        words = line.split()
        if self.personalized and not self.profile:
            self.profile = dict(zip(PROFILE_ATTRIBUTES, words, strict=False))
        elif _is_fact(words):
            name, column, value = words
            # DSTC2's ratings change from dialog to dialog, so they live on as the results' order.
            if column == "R_rating" and value.isdecimal() and not self.personalized:
                self._ratings[name] = float(value)
            elif name not in self._ratings:
                self._ratings[intern(name)] = 0

    def add_user(self, text: str) -> None:
        self._end_results()
        if text != SILENCE:
            self.turns.append(_user_turn(text))

    def add_system(self, text: str) -> None:
        self.turns.append(_system_turn(text.strip()))

    def dialog(self) -> Dialog:
        self._end_results()
        return Dialog(tuple(self.turns), self.profile, self.known, place=self.place)

    def _end_results(self) -> None:
        if self._ratings:
            results = tuple(sorted(self._ratings, key=self._ratings.__getitem__, reverse=True))
            self._ratings = {}
            if self.turns and isinstance(last := self.turns[-1], Say):
                self.turns[-1] = last._replace(result=Result(results))
            else:
                self.known = results


@without_collections()
def read_dialogs(path: Path, *, personalized: bool) -> list[Dialog]:
    builders: list[DialogBuilder] = []
    for number, line in read_lines(path):
        index, _, content = line.partition(" ")
        if index == "1":
            builders.append(DialogBuilder(personalized=personalized, place=f"{path}:{number}"))
        elif not builders or not index.isdigit():
            if not line.strip():
                continue
            raise InputError(f"{path}:{number}: a line must start with its number in the dialog")
        user, tab, system = content.partition("\t")
        if tab:
            builders[-1].add_user(user)
            builders[-1].add_system(system)
        else:
            builders[-1].add_context(content)
    if not builders:
        raise InputError(f"{path}: has no dialogs")
    return [builder.dialog() for builder in builders]


def read_candidates(path: Path) -> tuple[str, ...]:
    texts = (line.partition(" ")[2].strip() for _, line in read_lines(path))
    return tuple(dict.fromkeys(filter(None, texts)))


def read_facts(path: Path) -> KnowledgeBase:
    items: dict[str, dict[str, str]] = {}
    for _, line in read_lines(path):
        if _is_fact(words := line.split()[1:]):
            name, column, value = words
            items.setdefault(name, {})[column.removeprefix(_COLUMN_PREFIX)] = value
    columns = sorted({column for facts in items.values() for column in facts})
    rows = [[name, *(facts.get(column, "") for column in columns)] for name, facts in items.items()]
    return KnowledgeBase(["name", *columns], rows, str(path))


def _is_fact(words: Sequence[str]) -> bool:
    return len(words) == 3 and words[1].startswith(_COLUMN_PREFIX)
