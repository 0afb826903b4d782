"""Changes a folder's assistant.yaml, keeping its comments and its order, and its lessons."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from parlai_pmem import files
from parlai_pmem.dialogs.readers.lines import read_text
from parlai_pmem.errors import InputError


class Change(NamedTuple):
    path: Path
    before: bytes | None  # None: there was no file
    after: bytes

    def apply(self) -> None:
        self._put(self.after, expected=self.before)

    def undo(self) -> None:
        self._put(self.before, expected=self.after)

    def _put(self, content: bytes | None, expected: bytes | None) -> None:
        if _content(self.path) != expected:
            raise InputError(f"{self.path}: has been edited meanwhile, so it is left as it is")
        if content is None:
            self.path.unlink()
        else:
            files.replace(self.path, content)


def with_line(path: Path, line: str) -> Change:
    before = _content(path)
    return Change(path, before, (before.rstrip() + b"\n" if before else b"") + line.encode())


def with_wording(path: Path, name: str, place: int, text: str) -> Change:
    def reword(document: Any) -> None:
        owner = _reply(document, name)
        key: Any = "say"
        if isinstance(owner[key], list):
            owner, key = owner[key], place
        if isinstance(owner[key], dict):
            owner, key = owner[key], "text"
        owner[key] = Quoted(text)

    return _edited(path, reword)


def with_new_reply(path: Path, name: str, text: str) -> Change:
    def add(document: Any) -> None:
        _section(document, "replies")[name] = {"say": Quoted(text)}

    return _edited(path, add)


def with_example(path: Path, name: str | None, question: str) -> Change:
    """The question then asks for that reply alone, or for none."""

    def add(document: Any) -> None:
        for other in _section(document, "replies").values():
            if isinstance(other, dict) and question in (asked := _list(other, "asked_as")):
                asked.remove(question)
        if name:
            reply = _reply(document, name)
            reply["asked_as"] = asked = _list(reply, "asked_as")
            asked.append(Quoted(question))

    return _edited(path, add)


def without_reply(path: Path, name: str) -> Change:
    def drop(document: Any) -> None:
        if _section(document, "replies").pop(name, None) is None:
            raise InputError(f"a tool needs the reply {name}, so it can only be reworded")

    return _edited(path, drop)


def with_synonym(path: Path, slot: str, value: str, words: str, learnt: list[str]) -> Change:
    """`learnt` are the value's synonyms so far, which the file's would replace."""

    def add(document: Any) -> None:
        synonyms = _section(document, "synonyms")
        own = synonyms if value in synonyms else _section(synonyms, slot)
        own[value] = ways = _list(own, value)
        ways += (Quoted(each) for each in dict.fromkeys([*learnt, words]) if each not in ways)

    return _edited(path, add)


def _edited(path: Path, edit: Callable[[Any], object]) -> Change:
    yaml, before, text = YAML(), _content(path), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 10**6
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        edit(document := yaml.load(read_text(path)) or {})
    except (YAMLError, LookupError) as error:
        raise InputError(f"{path}: can't be changed from here: {error}") from None
    yaml.dump(document, text)
    return Change(path, before, text.getvalue().encode())


def _section(owner: Any, name: str) -> Any:
    name = next((key for key in owner if str(key).lower() == name.lower()), name)
    owner[name] = owner.get(name) or {}
    return owner[name]


def _reply(document: Any, name: str) -> Any:
    replies = _section(document, "replies")
    if not isinstance(replies.get(name), dict):  # it may be one that a tool implies
        replies[name] = {"say": replies.get(name)}
    return replies[name]


def _list(owner: Any, key: str) -> list[Any]:
    found = owner.get(key)
    return found if isinstance(found, list) else [found] if found else []


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
