"""The bAbI dialog format, in which personalized bAbI and DSTC2 come."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from sys import intern

from parlai_pmem.dialogs.corpus import Corpus, Split
from parlai_pmem.dialogs.dialog import SYSTEM, USER, Dialog, Turn
from parlai_pmem.dialogs.files import read_lines
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.errors import InputError

SILENCE = "<SILENCE>"  # stands where the user took no turn
PROFILE_ATTRIBUTES = ("gender", "age", "diet", "favourite")
_COLUMN_PREFIX = "R_"
_SUFFIXES = {"train": "trn", "valid": "dev", "test": "tst"}


class DialogBuilder:
    """Puts a dialog together from its lines, whether a file or a stock teacher gives them."""

    def __init__(self, has_profile: bool, place: str = "") -> None:
        self.awaits_profile = has_profile
        self.place = place
        self.profile: dict[str, str] = {}
        self.known: tuple[str, ...] = ()
        self.turns: list[Turn] = []

    def add_context(self, line: str) -> None:
        """A line that has no response: the profile, a looked-up fact, or a remark on a look-up."""
        words = line.split()
        if self.awaits_profile:
            self.profile = dict(zip(PROFILE_ATTRIBUTES, words, strict=False))
            self.awaits_profile = False
        elif _is_fact(words):
            results = self.turns[-1].results if self.turns else self.known
            if words[0] not in results:
                results = (*results, intern(words[0]))
                if self.turns:
                    self.turns[-1] = self.turns[-1]._replace(results=results)
                else:
                    self.known = results

    def add_user(self, text: str) -> None:
        if text != SILENCE:
            self.turns.append(Turn(USER, intern(text)))

    def add_system(self, text: str) -> None:
        self.turns.append(Turn(SYSTEM, intern(text)))

    def dialog(self) -> Dialog:
        return Dialog(tuple(self.turns), self.profile, self.known, place=self.place)


def babi_corpus(
    stem: Path, kb: Path, candidates: Path, *, has_profile: bool, oov: bool = False
) -> Corpus:
    """`stem` is a task's path without its ending, such as `-trn.txt`."""

    def path(split: Split) -> Path:
        suffix = _SUFFIXES[split] + ("-OOV" if oov and split == "test" else "")
        return stem.with_name(f"{stem.name}-{suffix}.txt")

    # Some facts, such as DSTC2's ratings, are stated only in the dialogs.
    fact_files = [kb] if has_profile else [kb, path("train")]
    return Corpus(
        lambda split: read_dialogs(path(split), has_profile),
        read_facts(fact_files),
        tuple(dict.fromkeys(line.partition(" ")[2] for _, line in read_lines(candidates) if line)),
    )


def read_dialogs(path: Path, has_profile: bool) -> list[Dialog]:
    builders: list[DialogBuilder] = []
    for number, line in read_lines(path):
        if not line.strip():
            continue
        index, _, content = line.partition(" ")
        if index == "1":
            builders.append(DialogBuilder(has_profile, f"{path}:{number}"))
        elif not builders or not index.isdigit():
            raise InputError(f"{path}:{number}: a line must start with its number in the dialog")
        user, tab, system = content.partition("\t")
        if tab:
            builders[-1].add_user(user)
            builders[-1].add_system(system)
        else:
            builders[-1].add_context(content)
    return [builder.dialog() for builder in builders]


def read_facts(paths: Iterable[Path]) -> KnowledgeBase:
    items: dict[str, dict[str, str]] = {}
    for path in paths:
        for _, line in read_lines(path):
            if _is_fact(words := line.split()[1:]):
                name, column, value = words
                items.setdefault(name, {}).setdefault(column.removeprefix(_COLUMN_PREFIX), value)
    columns = sorted({column for facts in items.values() for column in facts})
    rows = [[name, *(facts.get(column, "") for column in columns)] for name, facts in items.items()]
    return KnowledgeBase(["name", *columns], rows)


def _is_fact(words: Sequence[str]) -> bool:
    return len(words) == 3 and words[1].startswith(_COLUMN_PREFIX)
