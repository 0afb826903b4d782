"""The tools that assistant.yaml declares in full, and the replies that a dialog with them needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from string import Formatter
from typing import NamedTuple

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.errors import InputError
from parlai_pmem.replies.assistant_file import AssistantFile, Entry, composed
from parlai_pmem.replies.inventory import AFTER, DECLINED, NO_MATCH_TEXT, OFFER, OUTCOME, REPAIRS
from parlai_pmem.replies.templates import ITEM
from parlai_pmem.text.moves import HELLO
from parlai_pmem.text.tokens import in_words
from parlai_pmem.values.quantities import DATE, NUMBER, TEXT, TIME, Kind

TOOL_FIELDS = ("confirm", "parameters", "asked_as", "returns")
PARAMETER_FIELDS = ("from", "default", "required", "ask", "type", "values", "examples")
NO_MATCH, USER = "no_match", "user"
_STYLES = {DATE: ":long", TIME: ":7 pm"}
_KINDS: dict[str, Kind] = {"text": TEXT, "number": NUMBER, "date": DATE, "time": TIME}


class Argument(NamedTuple):
    name: str
    kind: Kind
    source: str
    question: str
    values: Sequence[str]  # all that it takes; or, if it is open, examples
    is_open: bool
    default: str | None
    is_required: bool

    @property
    def is_asked(self) -> bool:
        return self.source == USER and self.is_required and self.default is None


class Declaration(NamedTuple):
    name: str
    commits: bool
    searches: bool
    asked_as: Sequence[str]
    arguments: Sequence[Argument]
    returns: Mapping[str, str]  # an example of each field


class Line(NamedTuple):
    """A reply as it is written."""

    name: str
    text: str
    when: Mapping[str, Sequence[str]]
    asks: Sequence[str]
    confirms: Sequence[str]
    asked_as: Sequence[str]


def labels_in(text: str) -> list[str]:
    try:
        return [label.strip() for _, label, _, _ in Formatter().parse(text) if label is not None]
    except ValueError:  # the parser of replies says where
        return []


class Script:
    """For each step of a dialog, the builder's reply, or else a plain one that is added."""

    def __init__(self, file: AssistantFile, kb: KnowledgeBase) -> None:
        self.file, self.kb = file, kb
        self.lines = [_line(*each) for each in file.replies or ()]
        self.tools = [
            self._declaration(name, entry.fields(TOOL_FIELDS))
            for name, entry in filter(is_declared, file.tools or ())
        ]
        self._added: dict[str, str] = {}
        self._check_arguments()

    def column(self, name: str) -> int | None:
        keys = list(map(name_key, self.kb.columns)) if self.kb.rows else []
        return keys.index(name_key(name)) if name_key(name) in keys else None

    def needs(self, tool: Declaration) -> list[Declaration]:
        """The tools whose results it takes."""
        owners = {each.source.partition(".")[0] for each in tool.arguments}
        search = [each for each in self.tools if each.searches and ITEM in owners][:1]
        return search + [each for each in self.tools if each.name in owners]

    def question(self, argument: Argument) -> str:
        own = (each for each in self.lines if list(each.asks) == [argument.name])
        return self._either(own, f"ask_{argument.name}", argument.question)

    def greeting(self) -> str:
        own = (text.text() for name, text in self.file.repairs or () if name.text() == HELLO)
        return self._either(iter(()), HELLO, next(own, REPAIRS[HELLO]))

    def offer(self) -> str:
        plain = f"How about {{{ITEM}.{self.kb.columns[0]}}}?"
        return self._either(iter(()), OFFER, plain)

    def no_match(self) -> str:
        return self._either(iter(()), NO_MATCH, NO_MATCH_TEXT)

    def confirmation(self, tool: Declaration) -> str:
        shown = ", ".join(
            f"{in_words(each.name)}: {{{_label(each)}}}"
            for each in tool.arguments
            if each.is_required and not each.source.startswith("profile.")
        )
        plain = REPAIRS["confirm" if shown else "confirm_plain"]
        plain = plain.format(action=in_words(tool.name), arguments=shown)
        own = (each for each in self.lines if tool.name in each.confirms)
        return self._either(own, f"confirm_{tool.name}", plain)

    def refusal(self, tool: Declaration) -> str:
        own = (each for each in self.lines if tool.name in each.when.get(DECLINED, ()))
        return self._either(own, DECLINED, REPAIRS["declined"])

    def report(self, tool: Declaration) -> str:
        told = [f"{in_words(f).capitalize()}: {{{tool.name}.{f}}}." for f in tool.returns]
        plain = " ".join([REPAIRS["done"]] * (tool.commits or not told) + told)
        return self._either(self._after(tool, "succeeded"), f"report_{tool.name}", plain)

    def failure(self, tool: Declaration) -> str:
        """Or "", and then the live loop has words of its own."""
        return next((each.text for each in self._after(tool, "failed")), "")

    def added_replies(self) -> list[tuple[Entry, Entry]]:
        """Those that the file lacks for its tools, as if it had them."""
        for tool in self.tools:
            self.greeting()
            for argument in (each for each in tool.arguments if each.is_asked):
                self.question(argument)
            if tool.searches:
                self.offer(), self.no_match()
            else:
                self.report(tool)
            if tool.commits:
                self.confirmation(tool), self.refusal(tool)
        return list(composed(json.dumps(self._added, ensure_ascii=False), self.file.path).pairs())

    def _check_arguments(self) -> None:
        kinds: dict[str, Kind] = {}
        results = {f"{tool.name}.{field}" for tool in self.tools for field in tool.returns}
        for tool in self.tools:
            place = f"{self.file.path}: the tool {tool.name!r}"
            for name, kind, source, *_ in tool.arguments:
                if source == USER and kinds.setdefault(name, kind) != kind:
                    raise InputError(
                        f"{place}: {name!r} has another type in an earlier tool; rename one"
                    )
                if source.startswith(f"{ITEM}.") and not any(each.searches for each in self.tools):
                    raise InputError(f"{place}: {source} needs a tool that searches kb.csv")
                if (
                    source.partition(".")[0] not in (USER, ITEM, "profile")
                    and source not in results
                ):
                    raise InputError(f"{place}: no tool has {source!r} under its `returns`")
        try:
            TopologicalSorter(
                {t.name: [n.name for n in self.needs(t)] for t in self.tools}
            ).prepare()
        except CycleError as error:
            cycle = ", ".join(error.args[1])
            raise InputError(
                f"{self.file.path}: these tools wait for each other: {cycle}"
            ) from None

    def _after(self, tool: Declaration, outcome: str) -> Iterator[Line]:
        for each in self.lines:
            if tool.name in each.when.get(AFTER, ()) and outcome in each.when.get(
                OUTCOME, ["succeeded"]
            ):
                yield each

    def _either(self, own: Iterator[Line], name: str, plain: str) -> str:
        if line := next(own, None) or next(
            (each for each in self.lines if each.name == name), None
        ):
            return line.text
        while self._added.setdefault(name, plain) != plain:
            name += "_"
        return plain

    def _declaration(self, name: Entry, fields: Mapping[str, Entry]) -> Declaration:
        def pairs(field: str) -> list[tuple[Entry, Entry]]:
            return list(fields[field].pairs()) if field in fields else []

        arguments = [self._argument(*each) for each in pairs("parameters")]
        returns = {key.text(): value.text() for key, value in pairs("returns")}
        commits = fields["confirm"].flag() if "confirm" in fields else True
        are_columns = all(self.column(a.name) is not None and a.source == USER for a in arguments)
        searches = bool(arguments) and are_columns and not (commits or returns)
        if not (examples := fields["asked_as"].entries()):
            raise name.error(f"the tool {name.text()!r} needs an example under `asked_as`")
        said = [each.name for each in arguments if each.source == USER]
        for example in examples:
            labels = labels_in(example.text())
            if set(labels) - set(said) or (not labels and "{" in example.text()):
                listed = " ".join(f"{{{each}}}" for each in said) or "none"
                raise example.error(f"its only placeholders may be those that users give: {listed}")
        asked_as = [each.text() for each in examples]
        return Declaration(name.text(), commits, searches, asked_as, arguments, returns)

    def _argument(self, key: Entry, entry: Entry) -> Argument:
        name, fields = key.text(), entry.fields(PARAMETER_FIELDS)

        def texts(field: str) -> list[str]:
            return fields[field].texts() if field in fields else []

        kind = _KINDS[fields["type"].one_of(_KINDS, "type")] if "type" in fields else TEXT
        source, values = (texts("from") or [USER])[0], texts("values") or texts("examples")
        if not values and (at := self.column(name)) is not None:
            values = sorted({row[at] for row in self.kb.rows} - {""})
        if source == USER and kind == TEXT and not values:
            raise key.error(
                f"{name!r} is no column of the knowledge base, so it needs a `type` of number, "
                "date or time, its `values`, or some `examples`"
            )
        if source.startswith(f"{ITEM}."):
            fields["from"].one_of([f"{ITEM}.{each}" for each in self.kb.columns], "column")
        question = (texts("ask") or [REPAIRS["ask"].format(slot=in_words(name))])[0]
        is_required = fields["required"].flag() if "required" in fields else True
        default = next(iter(texts("default")), None)
        return Argument(
            name, kind, source, question, values, "examples" in fields, default, is_required
        )


def is_declared(tool: tuple[Entry, Entry]) -> bool:
    return tool[1].is_mapping and any(
        key.text().lower() == "asked_as" for key, _ in tool[1].pairs()
    )


def add_implied_replies(file: AssistantFile, kb: KnowledgeBase) -> None:
    """The parsers of replies and tools report any fault of the file."""
    with suppress(InputError):
        if file.tools and file.replies is not None:
            file.replies += Script(file, kb).added_replies()


def _label(argument: Argument) -> str:
    is_users = argument.source == USER
    return argument.name + _STYLES.get(argument.kind, "") if is_users else argument.source


def _line(name: Entry, entry: Entry) -> Line:
    """The parser of replies checks all of this later."""
    fields = {k.text().lower(): v for k, v in entry.pairs()} if entry.is_mapping else {"say": entry}
    wordings = fields["say"].entries() if "say" in fields else []
    texts = (
        text
        for each in wordings
        for text in ([each] if each.is_text else [v for k, v in each.pairs() if k.text() == "text"])
    )
    when = {k.text(): v.texts() for k, v in fields["when"].pairs()} if "when" in fields else {}
    lists = (fields[f].texts() if f in fields else [] for f in ("asks", "confirms", "asked_as"))
    return Line(name.text(), next((each.text() for each in texts), ""), when, *lists)
