"""Reads the YAML files of a Rasa project, of version 2 or 3."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from parlai_pmem.dialogs.events import Span, UserTurn
from parlai_pmem.dialogs.readers.lines import read_text
from parlai_pmem.errors import InputError

_ENTITY = re.compile(
    r"\[([^\[\]]+)\](?:\(([^():]+)(?::([^()]+))?\)|(\{[^{}]+\})|\[(\{.*?\})[^\]]*\])"
)
_PLACES = ("domain", "data", "nlu", "stories", "rules", "responses")  # files, or folders


class Story(NamedTuple):
    name: str
    steps: list[dict[str, Any]]
    is_conditional: bool


@dataclass
class RasaProject:
    examples: dict[str, list[UserTurn]] = field(default_factory=lambda: defaultdict(list))
    synonyms: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    responses: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    slots: dict[str, Any] = field(default_factory=dict)
    forms: dict[str, Any] = field(default_factory=dict)
    stories: list[Story] = field(default_factory=list)
    left_out: dict[str, None] = field(default_factory=dict)

    def leave_out(self, what: str) -> None:
        self.left_out[what] = None

    def add(self, document: dict[str, Any]) -> None:
        for name in ("responses", "slots", "forms"):
            getattr(self, name).update(document.get(name) or {})
        for kind, key in (("stories", "story"), ("rules", "rule")):
            self.stories += (
                Story(each.get(key, ""), each["steps"], "condition" in each)
                for each in document.get(kind) or ()
            )
        for item in document.get("nlu") or ():
            if "intent" in item:
                self.examples[item["intent"]] += map(self.turn, _examples_in(item))
            elif "synonym" in item:
                self.synonyms[item["synonym"]] += _examples_in(item)
            else:
                self.leave_out(
                    "The {} {!r}: list its values in kb.csv".format(*next(iter(item.items())))
                )

    def turn(self, marked: str) -> UserTurn:
        """An entity's role, if it has one, is a part of its slot's name."""
        text, spans, done = "", [], 0
        for match in _ENTITY.finditer(marked):
            said, entity, value, *objects = match.groups()
            details = json.loads(next(filter(None, objects), "{}"))
            slot = "_".join(filter(None, (entity or details["entity"], details.get("role"))))
            text, done = text + marked[done : match.start()], match.end()
            spans.append(Span(slot, len(text), len(text := text + said)))
            if (value := str(value or details.get("value", said))) != said:
                self.synonyms[value].append(said)
        return UserTurn(text + marked[done:], tuple(spans))


def read_rasa(folder: Path) -> RasaProject:
    project = RasaProject()
    for path in sorted(folder.rglob("*.y*ml")):
        parts = path.relative_to(folder).parts
        if Path(parts[0]).stem not in _PLACES:
            if parts[0] == "tests":
                project.leave_out(f"The test stories of {path}")
            continue
        try:
            document = yaml.load(read_text(path), yaml.CBaseLoader)  # so `no` stays an intent
            project.add(document if isinstance(document, dict) else {})
        except InputError:
            raise
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path}: isn't as Rasa writes it: {cause}") from None
    if not project.examples:
        raise InputError(f"{folder}: has no `nlu` examples, in nlu.yml or under data/")
    return project


def _examples_in(item: dict[str, Any]) -> Iterator[str]:
    if isinstance(examples := item.get("examples", ""), list):
        return (each["text"].strip() for each in examples)
    lines = map(str.strip, examples.splitlines())
    return (line.removeprefix("-").strip() for line in lines if line.startswith("-"))
