"""Reads the replies of assistant.yaml: their wordings, placeholders and conditions."""

import re
from collections.abc import Sequence
from string import Formatter
from typing import NamedTuple

from rapidfuzz.distance import OSA

from parlai_pmem.dialogs.events import LOOK_UP, Dialog
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import did_you_mean
from parlai_pmem.replies import inventory
from parlai_pmem.replies.assistant_file import Entry
from parlai_pmem.replies.inventory import ApprovedReply, Condition, Wording
from parlai_pmem.replies.styles import AS_SAID, STYLES
from parlai_pmem.replies.templates import (
    ARGUMENT,
    COUNT,
    ITEM,
    RESULT,
    STATED,
    UNSOURCED,
    Placeholder,
    Template,
)
from parlai_pmem.tools.outcomes import OUTCOMES
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import normal

_FIELDS = ("say", "when", "asks", "confirms", "commits", "acts", "asked_as", "logged_as")
_SHORT_WORD = 5
_ITEM_LABEL = re.compile(r"item([1-9]?)\.(.+)")


class WrittenReply(NamedTuple):
    reply: ApprovedReply
    place: Entry
    fields: dict[str, Entry]  # those that the builder wrote; the others come from the draft


class ReplyParser:
    def __init__(self, draft: Domain, dialogs: Sequence[Dialog]) -> None:
        calls = (call for dialog in dialogs for call in dialog.calls)
        results = dict.fromkeys(f"{c.name}.{f}" for c in calls if c.result for f in c.result.fields)
        attributes = sorted({name_key(name) for dialog in dialogs for name in dialog.profile})
        self.draft, self.results, self.attributes = draft, results, attributes
        self.profile = [f"profile.{name}" for name in attributes]
        self.columns = [f"{ITEM}.{column}" for column in draft.kb.columns]
        self.sources = [*self.columns, *results, *self.profile]
        self._drafted = {
            str(each): each._replace(variant=0)
            for each in (*draft.templates, *dict(draft.logged))
            if all(placeholder.source != UNSOURCED for placeholder in each.placeholders)
        }

    def parse(self, name: Entry, entry: Entry) -> WrittenReply:
        fields = entry.fields(_FIELDS) if entry.is_mapping else {"say": entry}

        def listed(field: str) -> list[Entry]:
            return fields[field].entries() if field in fields else []

        if not listed("say"):
            raise name.error(f"the reply {name.text()!r} has no `say`")
        slots = dict.fromkeys([*self.draft.slots, *self.draft.argument_slots])
        acts = fields["acts"].pairs() if "acts" in fields else ()
        reply = ApprovedReply(
            name.text(),
            list(map(self._wording, listed("say"))),
            self._condition(fields["when"]) if "when" in fields else {},
            acts={act.text().lower(): tuple(own.texts()) for act, own in acts},
            asks=[each.one_of(slots, "slot") for each in listed("asks")],
            confirms=[each.one_of(self.draft.tools, "tool") for each in listed("confirms")],
            commits=fields["commits"].flag() if "commits" in fields else None,
            asked_as=[each.text() for each in listed("asked_as")],
        )
        return WrittenReply(reply, name, fields)

    def _wording(self, entry: Entry) -> Wording:
        if entry.is_text or all(value.is_text and not value.text() for _, value in entry.pairs()):
            return Wording(self._template(entry))
        fields = entry.fields(("text", "for", "when"))
        if "text" not in fields:
            raise entry.error("this wording has no `text`")
        condition = dict(self._condition(fields["when"])) if "when" in fields else {}
        for name, values in fields["for"].pairs() if "for" in fields else ():
            attribute = name.one_of(self.attributes, "profile attribute")
            condition[f"profile.{attribute}"] = list(map(normal, values.texts()))
        return Wording(self._template(fields["text"]), condition)

    def _template(self, entry: Entry) -> Template:
        if not entry.text():
            raise entry.error("this wording is empty")
        if drafted := self._drafted.get(entry.text()):
            return drafted
        try:
            pieces = list(Formatter().parse(entry.text()))
        except ValueError:
            raise entry.error("a brace has no partner; write {{ or }} for a plain one") from None
        parts, placeholders = [""], []
        for literal, label, style, _ in pieces:
            parts[-1] += literal
            if label is not None:
                placeholders.append(self._placeholder(label.strip(), style or "", entry))
                parts.append("")
        places = {each.place for each in placeholders if each.source == ITEM}
        if places - {0} and places != set(range(1, len(places) + 1)):
            raise entry.error("number a list's items from {item1.…} on, without a gap or {item.…}")
        return Template(tuple(parts), tuple(placeholders))

    def _placeholder(self, label: str, style: str, entry: Entry) -> Placeholder:
        draft = self.draft
        if style not in STYLES:
            hint = did_you_mean(style, STYLES)
            raise entry.error(f"{{{label}:{style}}} has an unknown style{hint}")
        names = (*draft.slots, *draft.argument_slots, *draft.unlisted, *self.profile)
        slots = {p.name: p.slot for tool in draft.tools.values() for p in tool.parameters}
        slots |= {name: name for name in names}
        if slots.get(label) in draft.argument_slots:
            return Placeholder(ARGUMENT, slots[label], style)
        style = "" if style == AS_SAID else style
        if label in slots:
            return Placeholder(STATED, slots[label], style)
        columns = {name_key(column): column for column in draft.kb.columns}
        if (match := _ITEM_LABEL.fullmatch(label)) and name_key(match[2]) in columns:
            return Placeholder(ITEM, columns[name_key(match[2])], style, int(match[1] or 0))
        if label in self.results:
            return Placeholder(RESULT, label, style)
        if label == COUNT:
            return Placeholder(COUNT, style=style)
        known = [*self.columns, *self.results, *slots, COUNT]
        hint = did_you_mean(label, known) or f"; there are {', '.join(known[:30])}"
        raise entry.error(f"{{{label}}} has no source: it is no column, slot or result{hint}")

    def _condition(self, entry: Entry) -> Condition:
        tools = list(self.draft.tools)
        choices: dict[str, Sequence[str]] = {
            inventory.AFTER: [*tools, LOOK_UP],
            inventory.DECLINED: tools,
            inventory.OUTCOME: OUTCOMES,
            inventory.COUNTED: inventory.AMOUNTS,
            inventory.LEFT: inventory.AMOUNTS,
            inventory.WHICH_ITEM: [inventory.FOCUSED],
            **dict.fromkeys(tools, OUTCOMES),
        }
        condition = {}
        for name, values in entry.pairs():
            if (fact := name.one_of([*choices, *self.sources], "fact")) in choices:
                what = f"value of {fact}"
                condition[fact] = [each.one_of(choices[fact], what) for each in values.entries()]
            else:
                condition[fact] = [self._value(fact, each) for each in values.entries()]
        return condition

    def _value(self, fact: str, entry: Entry) -> str:
        """The logs may lack it. But one that is nearly theirs would silence its reply."""
        logged = {value for each in self.draft.conditions.values() for value in each.get(fact, ())}
        value = normal(entry.text())
        near = [each for each in logged if OSA.distance(each, value) == 1]
        if near and value not in logged and value.isalpha() and len(value) > _SHORT_WORD:
            raise entry.error(f"no {fact} in the logs is {value!r}; did you mean {near[0]!r}?")
        return value
