"""Lays the builder's assistant.yaml over the draft. What it leaves out is never said or done."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from string import Formatter
from typing import TypeVar

from rapidfuzz import fuzz

from parlai_pmem.dialogs.events import LOOK_UP
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError, OnError, did_you_mean
from parlai_pmem.replies import inventory
from parlai_pmem.replies.assistant_file import AssistantFile, Entry
from parlai_pmem.replies.inventory import ApprovedReply, Condition, Wording
from parlai_pmem.replies.styles import AS_SAID, STYLES
from parlai_pmem.replies.templates import (
    ARGUMENT,
    COUNT,
    ITEM,
    RESULT,
    STATED,
    WITHHELD,
    Placeholder,
    Template,
)
from parlai_pmem.text.tokens import phrase
from parlai_pmem.tools.signatures import OUTCOMES, Parameter, Tool
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import normal

log = logging.getLogger(__name__)
T = TypeVar("T")

DAYS = {"today": "+0", "tomorrow": "+1"}  # a date's default, as the file has it
_REPLY_FIELDS = ("say", "when", "asks", "confirms", "acts", "asked_as", "logged_as")
_LIKENESS = 60  # out of 100, of a reply that nothing ties to the logged wording that it replaces
_ITEM_LABEL = re.compile(r"item([1-9]?)\.(.+)")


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
    approved: AssistantFile,
    fields: Collection[str],
    attributes: Collection[str],
    on_error: OnError,
) -> Domain:
    """`fields` are the tools' results', as `book.reference`, and `attributes` the profiles'."""
    return _Approval(draft, approved, fields, attributes, on_error).domain()


class _Approval:
    def __init__(
        self,
        draft: Domain,
        file: AssistantFile,
        fields: Collection[str],
        attributes: Collection[str],
        on_error: OnError,
    ) -> None:
        self.draft, self.file, self.on_error = draft, file, on_error
        self.fields, self.profile = fields, [f"profile.{name}" for name in attributes]
        self.item_columns = [f"{ITEM}.{column}" for column in draft.kb.columns]
        self.templates = {str(each): each for each in (*draft.templates, *dict(draft.logged))}
        self.drafted: dict[str, list[ApprovedReply]] = defaultdict(list)  # by what may tie to them
        for reply in draft.replies:
            for name in dict.fromkeys((reply.name, *reply.logged_as)):
                self.drafted[name].append(reply)

    def domain(self) -> Domain:
        draft, file = self.draft, self.file
        tools = draft.tools
        if file.tools is not None:
            listed = {tool.name: tool for tool in self._each(self._tool, file.tools)}
            tools = {
                name: listed.get(name, tool)
                for name, tool in tools.items()
                if name in listed or tool.searches_kb
            }
            for name in draft.tools.keys() - tools.keys():
                log.warning(f"{file.path} doesn't list the tool {name}, so it is never called")
        repairs = {**draft.repairs, **dict(self._each(self._repair, file.repairs or ()))}
        replies, logged = list(draft.replies), {t: draft.templates[n] for t, n in draft.logged}
        is_cut = len(tools) < len(draft.tools)
        if file.replies is not None:
            replies, logged = self._tied(list(self._each(self._reply, file.replies)))
            taught = {name for reply in replies for name in reply.logged_as}
            is_cut |= any(name not in taught for reply in draft.replies for name in reply.logged_as)
        replies = [
            replace(r, confirms=[name for name in r.confirms if name in tools]) for r in replies
        ]
        spoken = {
            p.name
            for r in replies
            for w in r.wordings
            for p in w.template.stated
            if p.name in self.profile
        }
        synonyms, values = self._synonyms()
        unlisted = {
            slot: [*draft.unlisted.get(slot, ()), *values.get(slot, ())]
            for slot in (*draft.unlisted, *sorted(spoken), *values)
        }
        domain = replace(
            draft,
            tools=tools,
            repairs=repairs,
            synonyms=synonyms,
            unlisted=unlisted,
            profile_slots=sorted({*draft.profile_slots, *spoken}),
        )
        return with_replies(domain, replies, logged, is_cut or WITHHELD in draft.numbers)

    def _each(
        self, read: Callable[[Entry, Entry], T], pairs: Sequence[tuple[Entry, Entry]]
    ) -> Iterator[T]:
        for name, entry in pairs:
            try:
                yield read(name, entry)
            except InputError as error:
                self.on_error(error)

    # Replies.

    def _reply(self, name: Entry, entry: Entry) -> tuple[ApprovedReply, Entry, dict[str, Entry]]:
        fields = entry.fields(_REPLY_FIELDS) if entry.is_mapping else {"say": entry}
        if "say" not in fields or not fields["say"].entries():
            raise name.error(f"the reply {name.text()!r} has no `say`")
        reply = ApprovedReply(
            name.text(), [self._wording(each) for each in fields["say"].entries()]
        )
        if "when" in fields:
            reply.condition = self._condition(fields["when"])
        if "acts" in fields:
            reply.acts = {
                act.text().lower(): tuple(slots.texts()) for act, slots in fields["acts"].pairs()
            }
        reply.asks = (
            [self._slot(each) for each in fields["asks"].entries()] if "asks" in fields else ()
        )
        if "confirms" in fields:
            reply.confirms = [
                _one_of(each, self.draft.tools, "tool") for each in fields["confirms"].entries()
            ]
        reply.asked_as = fields["asked_as"].texts() if "asked_as" in fields else ()
        return reply, name, fields

    def _wording(self, entry: Entry) -> Wording:
        if entry.is_text or all(value.is_text and not value.text() for _, value in entry.pairs()):
            return Wording(self._template(entry))
        fields = entry.fields(("text", "for", "when"))
        if "text" not in fields:
            raise entry.error("this wording has no `text`")
        condition = dict(self._condition(fields["when"])) if "when" in fields else {}
        for attribute, values in fields["for"].pairs() if "for" in fields else ():
            known = [each.removeprefix("profile.") for each in self.profile]
            condition[f"profile.{_one_of(attribute, known, 'profile attribute')}"] = list(
                map(normal, values.texts())
            )
        return Wording(self._template(fields["text"]), condition)

    def _template(self, entry: Entry) -> Template:
        if not entry.text():
            raise entry.error("this wording is empty")
        if (drafted := self.templates.get(entry.text())) and all(
            p.label != "?" for p in drafted.placeholders
        ):
            return drafted._replace(variant=0)
        parts, placeholders = [""], []
        try:
            pieces = list(Formatter().parse(entry.text()))
        except ValueError:
            raise entry.error(
                "a brace has no partner; write {{ or }} for one that is text"
            ) from None
        for literal, label, style, _ in pieces:
            parts[-1] += literal
            if label is not None:
                placeholders.append(self._placeholder(label.strip(), style or "", entry))
                parts.append("")
        places = {each.place for each in placeholders if each.source == ITEM}
        if places - {0} and places != set(range(1, len(places) + 1)):
            raise entry.error(
                "number a list's items from {item1.…} on, without a gap or a plain {item.…}"
            )
        return Template(tuple(parts), tuple(placeholders))

    def _placeholder(self, label: str, style: str, entry: Entry) -> Placeholder:
        draft = self.draft
        if style not in STYLES:
            raise entry.error(
                f"{{{label}:{style}}} has an unknown style{did_you_mean(style, STYLES)}"
            )
        columns = {name_key(column): column for column in draft.kb.columns}
        slots = {p.name: p.slot for tool in draft.tools.values() for p in tool.parameters}
        slots |= {
            name: name
            for name in (*draft.slots, *draft.argument_slots, *draft.unlisted, *self.profile)
        }
        if slot := slots.get(label):
            source = ARGUMENT if slot in draft.argument_slots else STATED
            return Placeholder(source, slot, "" if style == AS_SAID and source == STATED else style)
        style = "" if style == AS_SAID else style
        if (match := _ITEM_LABEL.fullmatch(label)) and name_key(match[2]) in columns:
            return Placeholder(ITEM, columns[name_key(match[2])], style, int(match[1] or 0))
        if label in self.fields:
            return Placeholder(RESULT, label, style)
        if label == COUNT:
            return Placeholder(COUNT, style=style)
        known = [*self.item_columns, *self.fields, *slots, COUNT]
        hint = did_you_mean(label, known) or f"; there are {', '.join(known[:30])}"
        raise entry.error(
            f"{{{label}}} has no source: no column, slot or result is called that{hint}"
        )

    def _condition(self, entry: Entry) -> Condition:
        tools = list(self.draft.tools)
        choices: dict[str, Sequence[str]] = {
            inventory.AFTER: [*tools, LOOK_UP],
            inventory.OUTCOME: OUTCOMES,
            inventory.COUNTED: inventory.AMOUNTS,
            inventory.LEFT: inventory.AMOUNTS,
            inventory.WHICH_ITEM: [inventory.IN_FOCUS],
            **dict.fromkeys(tools, OUTCOMES),
        }
        condition = {}
        for name, values in entry.pairs():
            fact = _one_of(
                name, [*choices, *self.item_columns, *self.fields, *self.profile], "fact"
            )
            condition[fact] = [
                _one_of(each, choices[fact], f"value of {fact}")
                if fact in choices
                else normal(each.text())
                for each in values.entries()
            ]
        return condition

    def _slot(self, entry: Entry) -> str:
        return _one_of(
            entry, list(dict.fromkeys([*self.draft.slots, *self.draft.argument_slots])), "slot"
        )

    def _tied(
        self, read: Sequence[tuple[ApprovedReply, Entry, dict[str, Entry]]]
    ) -> tuple[list[ApprovedReply], dict[Template, Template]]:
        """Finds the logged turns that teach each reply, and give it its default condition."""
        ties = {reply.name: self._stated_ties(reply, fields) for reply, _, fields in read}
        taken = {drafted.name for own in ties.values() for drafted, _ in own}
        for reply, _, fields in read:
            if not ties[reply.name] and not reply.asked_as and "logged_as" not in fields:
                guessed = self._likest(
                    reply, [each for each in self.draft.replies if each.name not in taken]
                )
                ties[reply.name] = [(each, name) for each in guessed for name in each.logged_as]
                taken.update(each.name for each in guessed)
        logged: dict[Template, Template] = {}
        owners: dict[str, str] = {}
        variants: Counter[Template] = Counter()
        for reply, place, fields in read:
            for at, (template, condition) in enumerate(reply.wordings):
                reply.wordings[at] = Wording(
                    template._replace(variant=variants[template]), condition
                )
                variants[template] += 1
            for drafted, name in ties[reply.name]:
                if not drafted.is_free and owners.setdefault(name, reply.name) != reply.name:
                    self.on_error(
                        place.error(
                            f"{name!r:.80} also teaches the reply {owners[name]!r}; keep it under one"
                        )
                    )
                elif not drafted.is_free:
                    logged[self.templates[name]] = self._wording_for(name, drafted, reply)
            _inherit(reply, [drafted for drafted, _ in ties[reply.name]], fields)
            reply.logged_as = list(dict.fromkeys(name for _, name in ties[reply.name]))
            if not reply.logged_as and not reply.asked_as:
                log.warning(
                    str(
                        place.error(
                            f"nothing teaches when to say {reply.name!r}; give it `asked_as` or `logged_as`"
                        )
                    )
                )
        return [reply for reply, _, _ in read], logged

    def _stated_ties(
        self, reply: ApprovedReply, fields: dict[str, Entry]
    ) -> list[tuple[ApprovedReply, str]]:
        """By `logged_as`; or else by a wording as it was logged, or by the draft's name."""
        spoken = [str(each.template) for each in reply.wordings]
        names = (
            fields["logged_as"].texts()
            if "logged_as" in fields
            else [each for each in spoken if each in self.drafted] or [reply.name]
        )
        ties = []
        for name in names:
            alike = self.drafted.get(name, [])
            # Replies with the same acts differ in their condition. The draft's name tells which.
            for drafted in [each for each in alike if each.name == reply.name] or alike:
                ties += [
                    (drafted, each) for each in drafted.logged_as if name in (each, drafted.name)
                ]
        return ties

    def _likest(
        self, reply: ApprovedReply, drafted: Sequence[ApprovedReply]
    ) -> list[ApprovedReply]:
        if by_act := [each for each in drafted if reply.name in each.acts]:
            return by_act
        text = phrase(str(reply.wordings[0].template))
        scored = [
            (fuzz.ratio(text, phrase(str(each.wordings[0].template))), at)
            for at, each in enumerate(drafted)
        ]
        return [
            drafted[at] for likeness, at in [max(scored, default=(0, 0))] if likeness >= _LIKENESS
        ]

    def _wording_for(self, name: str, drafted: ApprovedReply, reply: ApprovedReply) -> Template:
        """The one in the same words; or else the one in the same place, or the first."""
        ours = [each.template for each in reply.wordings]
        taught = dict(self.draft.logged).get(self.templates[name])
        was = self.templates[name] if taught is None else self.draft.templates[taught]
        at = [each.template for each in drafted.wordings].index(was)
        return next(
            (each for each in ours if str(each) == str(was)),
            ours[at if len(ours) == len(drafted.wordings) else 0],
        )

    # Tools, synonyms and repairs.

    def _tool(self, name: Entry, entry: Entry) -> Tool:
        tool = self.draft.tools[_one_of(name, self.draft.tools, "tool in the logs")]
        fields = entry.fields(("confirm", "parameters"))
        if "confirm" in fields and fields["confirm"].flag() != tool.commits:
            tool = replace(tool, commits=not tool.commits, follows_yes=False)
        parameters = {each.name: each for each in tool.parameters}
        for key, settings in fields["parameters"].pairs() if "parameters" in fields else ():
            parameter = parameters[_one_of(key, parameters, f"parameter of {tool.name}")]
            parameters[parameter.name] = self._parameter(
                parameter, settings.fields(("from", "default", "required"))
            )
        return replace(tool, parameters=list(parameters.values()))

    def _parameter(self, parameter: Parameter, fields: dict[str, Entry]) -> Parameter:
        if "from" in fields:
            known = ["user", *self.item_columns, *self.fields, *self.profile]
            parameter = parameter._replace(
                sources=[_one_of(each, known, "source") for each in fields["from"].entries()]
            )
        if "default" in fields:
            default = fields["default"].text()
            parameter = parameter._replace(
                default=None if default in ("", "null", "~") else DAYS.get(default, default)
            )
        return (
            parameter._replace(is_required=fields["required"].flag())
            if "required" in fields
            else parameter
        )

    def _synonyms(self) -> tuple[list[Sequence[str]], dict[str, list[str]]]:
        """A listed value's replace those that were learnt for it. Also the values that are new."""
        gazetteer, listed = self.draft.gazetteer, {}
        values: dict[str, list[str]] = defaultdict(list)
        for entry, slot, ways in self.file.synonyms:
            slots = (
                [slot]
                if slot
                else [
                    gazetteer.slots[gazetteer.slot_of[key]] for key in gazetteer.keys(entry.text())
                ]
            )
            if slot and slot not in gazetteer.slots:
                self.on_error(
                    entry.error(f"there is no slot {slot!r}{did_you_mean(slot, gazetteer.slots)}")
                )
                continue
            if not slots:
                self.on_error(
                    entry.error(
                        f"no slot has the value {entry.text()!r:.60}; put it under its slot's name"
                    )
                )
            for each in slots:
                listed[each, phrase(entry.text())] = [
                    (way, each, entry.text()) for way in ways if phrase(way)
                ]
                values[each] += [entry.text()] * bool(slot)
        learnt = [each for each in self.draft.synonyms if (each[1], phrase(each[2])) not in listed]
        return [*learnt, *(each for own in listed.values() for each in own)], values

    def _repair(self, name: Entry, entry: Entry) -> tuple[str, str]:
        key = _one_of(name, inventory.REPAIRS, "repair")
        allowed = set(re.findall(r"\{\w+\}", inventory.REPAIRS[key]))
        if not entry.text() or not allowed.issuperset(re.findall(r"\{[^}]*\}?|\}", entry.text())):
            raise entry.error(
                f"{key} needs a text, whose only placeholders may be: {' '.join(sorted(allowed)) or 'none'}"
            )
        if "{arguments}" in allowed and "{arguments}" not in entry.text():
            raise entry.error(f"{key} must show the {{arguments}}, or a yes to it is no consent")
        return key, entry.text()


def _inherit(
    reply: ApprovedReply, drafted: Sequence[ApprovedReply], stated: Collection[str]
) -> None:
    if not drafted:
        return
    reply.is_free, reply.uses = (
        drafted[0].is_free,
        sum({each.name: each.uses for each in drafted}.values()),
    )
    if "when" not in stated:  # it is true wherever one of those that it merges was
        conditions = [{**each.condition, **own} for each in drafted for _, own in each.wordings]
        shared = [
            name
            for name in conditions[0]
            if all(name in each for each in conditions) and not name.startswith("profile.")
        ]
        reply.condition = {
            name: sorted({value for each in conditions for value in each[name]}) for name in shared
        }
    if "acts" not in stated:
        reply.acts = drafted[0].acts
    if "asks" not in stated:
        reply.asks = drafted[0].asks
    if "confirms" not in stated:
        reply.confirms = sorted({tool for each in drafted for tool in each.confirms})


def _one_of(entry: Entry, known: Collection[str], what: str) -> str:
    by_key = {name_key(each): each for each in known}
    if (name := by_key.get(name_key(entry.text()))) is None:
        hint = (
            did_you_mean(entry.text(), known)
            or f"; there are {', '.join(list(known)[:30]) or 'none'}"
        )
        raise entry.error(f"{entry.text()!r:.60} is no {what}{hint}")
    return name
