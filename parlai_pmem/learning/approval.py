"""Lays the builder's assistant.yaml over the draft. What it leaves out is never said or done."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from parlai_pmem.errors import InputError, OnError, did_you_mean
from parlai_pmem.learning.ties import tie
from parlai_pmem.learning.written_replies import ReplyParser
from parlai_pmem.replies.assistant_file import AssistantFile, Entry
from parlai_pmem.replies.declarations import PARAMETER_FIELDS, TOOL_FIELDS
from parlai_pmem.replies.inventory import REPAIRS, UNSAID, ApprovedReply
from parlai_pmem.replies.templates import WITHHELD, Template
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import DATE, TEXT, as_quantity

log = logging.getLogger(__name__)
T = TypeVar("T")

DAYS = {"today": "+0", "tomorrow": "+1"}  # a date's default, as the file has it


def with_replies(
    domain: Domain,
    replies: Sequence[ApprovedReply],
    logged: dict[Template, Template],
    withholds: bool,
) -> Domain:
    """The domain with these replies and its calls as the policy's templates."""
    templates = [each.template for reply in replies for each in reply.wordings]
    templates += [*map(Template.of_call, domain.tools), *[WITHHELD] * withholds]
    numbers = {template: number for number, template in enumerate(templates)}
    taught = [(each, numbers[wording]) for each, wording in logged.items() if each != wording]
    return replace(domain, templates=templates, replies=replies, logged=taught)


def approve(
    draft: Domain,
    file: AssistantFile,
    parser: ReplyParser,
    aliases: Mapping[str, str],
    on_error: OnError,
) -> Domain:
    return _Approval(draft, file, parser, aliases, on_error).domain()


class _Approval:
    def __init__(
        self,
        draft: Domain,
        file: AssistantFile,
        parser: ReplyParser,
        aliases: Mapping[str, str],
        on_error: OnError,
    ) -> None:
        self.aliases = aliases
        self.draft, self.file, self.parser, self.on_error = draft, file, parser, on_error

    def domain(self) -> Domain:
        draft, tools = self.draft, self._tools()
        replies, logged = self._replies()
        replies = [replace(r, confirms=[t for t in r.confirms if t in tools]) for r in replies]
        stated = {each.name for r in replies for w in r.wordings for each in w.template.stated}
        spoken = sorted(stated.intersection(self.parser.profile))
        synonyms, values = self._synonyms()
        kept = {"", *_logged_as(replies)}
        domain = replace(
            draft,
            tools=tools,
            repairs={**draft.repairs, **dict(self._each(_repair, self.file.repairs or ()))},
            synonyms=synonyms,
            unlisted={
                slot: [*draft.unlisted.get(slot, ()), *values.get(slot, ())]
                for slot in (*draft.unlisted, *spoken, *values)
            },
            reading=draft.reading._replace(
                labels=[each if each in kept else UNSAID for each in draft.reading.labels]
            ),
            profile_slots=sorted({*draft.profile_slots, *spoken}),
        )
        dropped = _logged_as(draft.replies) - _logged_as(replies) or draft.tools.keys() - tools
        return with_replies(domain, replies, logged, bool(dropped) or WITHHELD in draft.numbers)

    def _each(
        self, read: Callable[[Entry, Entry], T], pairs: Sequence[tuple[Entry, Entry]]
    ) -> Iterator[T]:
        for name, entry in pairs:
            try:
                yield read(name, entry)
            except InputError as error:
                self.on_error(error)

    def _replies(self) -> tuple[Sequence[ApprovedReply], dict[Template, Template]]:
        draft = self.draft
        if self.file.replies is None:
            return draft.replies, {each: draft.templates[number] for each, number in draft.logged}
        written = list(self._each(self.parser.parse, self.file.replies))
        return [each.reply for each in written], tie(written, draft, self.aliases, self.on_error)

    def _tools(self) -> dict[str, Tool]:
        if self.file.tools is None:
            return self.draft.tools
        listed = {tool.name: tool for tool in self._each(self._tool, self.file.tools)}
        tools = {}
        for name, tool in self.draft.tools.items():
            if name in listed or tool.searches_kb:
                tools[name] = listed.get(name, tool)
            else:
                log.warning(f"{self.file.path} doesn't list the tool {name}, so it is never called")
        return tools

    def _tool(self, name: Entry, entry: Entry) -> Tool:
        tool = self.draft.tools[name.one_of(self.draft.tools, "tool in the logs")]
        fields = entry.fields(TOOL_FIELDS)
        if "confirm" in fields and fields["confirm"].flag() != tool.commits:
            tool = replace(tool, commits=not tool.commits, follows_yes=False)
        parameters = {each.name: each for each in tool.parameters}
        for key, settings in fields["parameters"].pairs() if "parameters" in fields else ():
            parameter = parameters[key.one_of(parameters, f"parameter of {tool.name}")]
            parameters[parameter.name] = self._parameter(parameter, settings)
        return replace(tool, parameters=list(parameters.values()))

    def _parameter(self, parameter: Parameter, entry: Entry) -> Parameter:
        fields = entry.fields(PARAMETER_FIELDS)
        if "from" in fields:
            known = ["user", *self.parser.sources]
            sources = [each.one_of(known, "source") for each in fields["from"].entries()]
            parameter = parameter._replace(sources=sources)
        if "default" in fields:
            text = fields["default"].text()
            default = None if text in ("", "null", "~") else DAYS.get(text, text)
            kind = self.draft.kind_of(parameter.slot)
            if default and kind != TEXT and kind != _kind_of(default):
                raise fields["default"].error(f"{parameter.name} takes a {kind}, not {text!r:.40}")
            parameter = parameter._replace(default=default)
        if "required" in fields:
            parameter = parameter._replace(is_required=fields["required"].flag())
        return parameter

    def _synonyms(self) -> tuple[list[Sequence[str]], dict[str, list[str]]]:
        """A listed value's replace those that were learnt for it. Also the values that are new."""
        listed = {}
        values: dict[str, list[str]] = defaultdict(list)
        for entry, named, ways in self.file.synonyms:
            value = entry.text()
            for slot in self._slots_of(entry, named):
                listed[slot, phrase(value)] = [(way, slot, value) for way in ways if phrase(way)]
                values[slot] += [value] * bool(named)
        learnt = [each for each in self.draft.synonyms if (each[1], phrase(each[2])) not in listed]
        return [*learnt, *(each for own in listed.values() for each in own)], values

    def _slots_of(self, value: Entry, named: str) -> list[str]:
        gazetteer = self.draft.gazetteer
        if named:
            slots = [named] * (named in gazetteer.slots)
            cause = f"there is no slot {named!r}{did_you_mean(named, gazetteer.slots)}"
        else:
            slots = [gazetteer.slots[gazetteer.slot_of[k]] for k in gazetteer.keys(value.text())]
            cause = f"no slot has the value {value.text()!r:.60}; put it under its slot's name"
        if not slots:
            self.on_error(value.error(cause))
        return slots


def _kind_of(default: str) -> str:
    if re.fullmatch(r"\+\d+", default):
        return DATE
    return quantity.kind if (quantity := as_quantity(default)) else TEXT


def _logged_as(replies: Iterable[ApprovedReply]) -> set[str]:
    return {text for reply in replies for text in reply.logged_as}


def _repair(name: Entry, entry: Entry) -> tuple[str, str]:
    key, text = name.one_of(REPAIRS, "repair"), entry.text()
    allowed = set(re.findall(r"\{\w+\}", REPAIRS[key]))
    if not text or not allowed.issuperset(re.findall(r"\{[^}]*\}?|\}", text)):
        listed = " ".join(sorted(allowed)) or "none"
        raise entry.error(f"{key} needs a text, whose only placeholders may be: {listed}")
    if "{arguments}" in allowed and "{arguments}" not in text:
        raise entry.error(f"{key} must show the {{arguments}}, or a yes to it is no consent")
    return key, text
