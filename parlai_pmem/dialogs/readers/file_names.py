"""Which file of a folder serves for what, and which others look meant for us."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from pathlib import Path

from parlai_pmem.dialogs.readers.lessons import LESSONS_FILE
from parlai_pmem.dialogs.readers.lines import GZIP, format_of
from parlai_pmem.dialogs.readers.workbook import WORKBOOKS

log = logging.getLogger(__name__)

_LOGS, _TABLES = (".jsonl", ".ndjson", ".json", ".conll"), (".csv", ".tsv")
_OTHER_DATA = (".json", ".txt", ".yaml", ".yml", ".zip", ".parquet", ".xml", ".numbers")
_NO_DATA = re.compile(r"\b(?:py|sh|ipynb|log|md|opt|trainstats|valid|test|validated|last)$")


def _names(stems: str, suffixes: Iterable[str]) -> list[str]:
    return list(map("".join, product(stems.split(), suffixes, ("", GZIP))))


NAMES = {  # for each role, the preferred one first
    "train": _names("train training", _LOGS),
    "valid": _names("valid val dev validation", _LOGS),
    "test": _names("test testing", _LOGS),
    "kb": [*_names("kb", _TABLES), *(f"kb{suffix}" for suffix in WORKBOOKS)],
    "assistant": ["assistant.yaml", "assistant.yml"],
    "taught": [LESSONS_FILE],
    "candidates": ["candidates.txt"],
}
_OUR_WORDS = {name.partition(".")[0] for names in NAMES.values() for name in names}


def files_by_role(paths: Collection[Path]) -> dict[str, Path]:
    by_name = {path.name.lower(): path for path in sorted(paths)}
    found = {role: [by_name[n] for n in names if n in by_name] for role, names in NAMES.items()}
    return {role: own[0] for role, own in found.items() if own}


def warn_of_unread(paths: Iterable[Path], read: Mapping[str, Path]) -> None:
    for path in sorted(filter(looks_meant_for_us, set(paths) - set(read.values()))):
        rival = next((read[r] for r, names in NAMES.items() if path.name.lower() in names), None)
        cause = (
            f"{rival.name} is read in its place"
            if rival
            else "dialogs go in train, valid and test.jsonl, and items in kb.csv or kb.xlsx"
        )
        log.warning(f"{path} isn't read: {cause}")


def looks_meant_for_us(path: Path) -> bool:
    if path.name.startswith((".", "~")):  # an editor's or a system's own
        return False
    stem, _, suffixes = path.name.lower().partition(".")
    if stem in _OUR_WORDS and suffixes and not _NO_DATA.search(suffixes):
        return True
    if (suffix := format_of(path)) in _OTHER_DATA:
        return not _OUR_WORDS.isdisjoint(re.findall("[a-z]+", path.name.lower()))
    return suffix in (*_LOGS, *_TABLES, *WORKBOOKS)
