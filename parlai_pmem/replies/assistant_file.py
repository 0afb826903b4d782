"""Reads assistant.yaml into parts that know their line. `learning/approval.py` interprets them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml.composer import Composer
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.readers.lines import read_text
from parlai_pmem.errors import InputError, OnError, did_you_mean, stop
from parlai_pmem.text.english import FALSE, TRUE

MAX_CHARACTERS = 5_000_000


class Entry(NamedTuple):
    """A YAML node. Each scalar stays text, so `No` isn't false, and `007` isn't 7."""

    node: yaml.Node
    path: Path

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}:{self.node.start_mark.line + 1}: {cause}")

    @property
    def is_text(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    def text(self) -> str:
        if not self.is_text:
            raise self.error("expected text here; put it in double quotes if it has { or a colon")
        return str(self.node.value).strip()

    def flag(self) -> bool:
        if (word := self.text().lower()) not in TRUE | FALSE:
            raise self.error(f"expected true or false, not {word!r:.40}")
        return word in TRUE

    def one_of(self, known: Collection[str], what: str) -> str:
        """As it is spelt there."""
        text, by_key = self.text(), {name_key(each): each for each in known}
        if (name := by_key.get(name_key(text))) is None:
            hint = did_you_mean(text, known) or f"; there are {', '.join([*known][:30]) or 'none'}"
            raise self.error(f"{text!r:.60} is no {what}{hint}")
        return name

    def entries(self) -> list["Entry"]:
        """A list's. One value counts as a list of one, and nothing as an empty one."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Entry(node, self.path) for node in self.node.value]
        return [] if self.is_text and not self.text() else [self]

    def texts(self) -> list[str]:
        return [each.text() for each in self.entries()]

    def pairs(self) -> Iterator[tuple["Entry", "Entry"]]:
        if self.is_text and not self.text():
            return
        if not self.is_mapping:
            raise self.error("expected names, each with a colon and its value")
        lines: dict[str, int] = {}
        for name, value in ((Entry(k, self.path), Entry(v, self.path)) for k, v in self.node.value):
            if name.text() in lines:
                raise name.error(
                    f"{name.text()!r} is also on line {lines[name.text()]}; remove one"
                )
            lines[name.text()] = name.node.start_mark.line + 1
            yield name, value

    def fields(self, known: Collection[str]) -> dict[str, "Entry"]:
        found = {}
        for name, value in self.pairs():
            if (key := name.text().lower()) not in known:
                hint = did_you_mean(key, known) or f"; use {', '.join(known)}"
                raise name.error(f"unknown field {name.text()!r:.40}{hint}")
            found[key] = value
        return found


@dataclass
class AssistantFile:
    """A section that the file lacks is None, and then the draft's stands."""

    path: Path
    sections: list[tuple[Entry, Entry]] = field(default_factory=list)
    replies: list[tuple[Entry, Entry]] | None = None
    tools: list[tuple[Entry, Entry]] | None = None
    repairs: list[tuple[Entry, Entry]] | None = None
    # Each value, its slot if one is named, and the other words for it.
    synonyms: list[tuple[Entry, str, list[str]]] = field(default_factory=list)

    def wordings(self) -> set[str]:
        """Each text under `replies`. They are the builder's own, however rare in the logs."""
        nodes, seen = [entry.node for _, entry in self.replies or ()], set()
        while nodes:
            if (node := nodes.pop()) not in seen:
                seen.add(node)  # an alias can make a loop
                if not isinstance(node, yaml.ScalarNode):
                    nodes += (each[1] if isinstance(each, tuple) else each for each in node.value)
        return {node.value.strip() for node in seen if isinstance(node, yaml.ScalarNode)}


class _Loader(Composer, CParser, BaseResolver):  # type: ignore[misc]
    """Only libyaml's parser takes `[Can I cancel?]`, and only Python's composer any nesting."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)


def read_assistant_file(path: Path, on_error: OnError = stop) -> AssistantFile:
    approved = AssistantFile(path)
    try:
        whole = composed(read_text(path, MAX_CHARACTERS), path)
        sections = whole.fields(("replies", "tools", "synonyms", "repairs"))
        approved.sections = list(whole.pairs())
        for section in sections.keys() - {"synonyms"}:
            setattr(approved, section, list(sections[section].pairs()))
        for name, entry in sections["synonyms"].pairs() if "synonyms" in sections else ():
            if entry.is_mapping:
                approved.synonyms += (
                    (value, name.text(), ways.texts()) for value, ways in entry.pairs()
                )
            else:
                approved.synonyms.append((name, "", entry.texts()))
    except InputError as error:
        on_error(error)
    return approved


def composed(text: str, path: Path) -> Entry:
    try:
        node = _Loader(text if text.strip() else "{}").get_single_node()
    except yaml.MarkedYAMLError as error:
        line = (error.problem_mark.line if error.problem_mark else 0) + 1
        raise InputError(
            f"{path}:{line}: isn't YAML: {error.problem}; indent with spaces, and put a text in "
            "double quotes if it has { or a colon"
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: isn't YAML: {str(error).splitlines()[0]}") from None
    return Entry(node or yaml.MappingNode("", []), path)
