"""Plays through dialogs with the declared tools, so that they are learnt as logged ones are."""

import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from string import Formatter

from parlai_pmem.authoring.utterances import Mouth, Value, filled
from parlai_pmem.dialogs.events import Call, Dialog, Result, Say, Turn, UserTurn
from parlai_pmem.learning.approval import DAYS
from parlai_pmem.moves.phrases import phrases
from parlai_pmem.replies.declarations import USER, Argument, Declaration, Line, Script, labels_in
from parlai_pmem.replies.styles import styled
from parlai_pmem.replies.templates import COUNT, ITEM
from parlai_pmem.text.moves import ANOTHER, HELLO, NO, YES
from parlai_pmem.values.quantities import NUMBER

_FIRST_DAY = datetime(2027, 1, 1)
_WAYS = 40  # to say yes or no; the encoder knows the rest
_MOST_RESULTS = 1000


def questions(script: Script) -> Iterator[Dialog]:
    """Each example of a reply that needs nothing else of a dialog."""
    for line in (each for each in script.lines if not (labels_in(each.text) or each.when)):
        reply = Say(line.text.replace("{{", "{").replace("}}", "}"))
        place = f"{script.file.path}: {line.name}"
        yield from (Dialog((UserTurn(text), reply), place=place) for text in line.asked_as)


def rehearsals(script: Script, split: str, count: int) -> Iterator[Dialog]:
    for number in range(count * len(script.tools)):
        goal = script.tools[number % len(script.tools)]
        yield _Rehearsal(script, random.Random(f"{split} {number}")).dialog(goal)


class _Rehearsal:
    """Each step returns whether the dialog goes on."""

    def __init__(self, script: Script, rng: random.Random) -> None:
        self.script, self.rng = script, rng
        self.now = _FIRST_DAY + timedelta(rng.randrange(365))
        examples = (text for tool in script.tools for text in tool.asked_as)
        self.mouth = Mouth(rng, self.now.date(), examples)
        self.arguments: dict[str, Argument] = {}  # those that the user may give now
        self.done: set[str] = set()  # tools
        self.eagerness = rng.choice((0, 0.2, 0.4, 0.8))  # to give a value unasked
        self.turns: list[Turn] = []
        self.known: dict[str, str] = {}  # by the label of its placeholder
        self.profile: dict[str, str] = {}

    def dialog(self, goal: Declaration) -> Dialog:
        if self._chance(0.15):
            self._user(self._phrase(HELLO))
            self._say(self.script.greeting())
        if self._chance(0.2):
            self._ask_a_question()
        self._pursue(goal)
        if self._chance(0.2):  # users come with a second wish too
            self._pursue(self.rng.choice(self.script.tools))
        place = f"{self.script.file.path}: a rehearsal of {goal.name}"
        return Dialog(tuple(self.turns), self.profile, place=place, now=self.now)

    def _pursue(self, goal: Declaration, later: Sequence[Argument] = ()) -> bool:
        """`later` are another tool's arguments, which users may give this early."""
        earlier = [each for each in self.script.needs(goal) if each.name not in self.done]
        if not all(self._pursue(each, goal.arguments) for each in earlier):
            return False
        self.arguments = {a.name: a for a in (*later, *goal.arguments) if a.source == USER}
        if earlier and earlier[-1].searches and self._chance(0.5):
            extra = self._volunteered(goal.arguments, ())
            self._user(self.mouth.request(self._phrase(YES), extra))
        else:
            example = self.rng.choice(goal.asked_as)
            extra = self._volunteered([*goal.arguments, *later], labels_in(example))
            self._user(self.mouth.request(example, extra))
        while missing := [a for a in goal.arguments if a.is_asked and a.name not in self.known]:
            self._say(self.script.question(missing[0]))
            if goal.commits and self._digress(goal):
                continue
            extra = self._volunteered([*goal.arguments, *later], [missing[0].name])
            self._user(self.mouth.answer(missing[0], extra))
        if goal.searches:
            return self._search(goal)
        return (not goal.commits or self._confirm(goal)) and self._call(goal)

    def _search(self, tool: Declaration) -> bool:
        kb, wanted = self.script.kb, self._given(tool)
        columns = {self.script.column(name) or 0: str(value) for name, value in wanted.items()}
        rows = [row for row in kb.rows if all(row[at] == cell for at, cell in columns.items())]
        rows = rows[:_MOST_RESULTS]
        self.turns.append(Call(tool.name, wanted, Result(tuple(row[0] for row in rows))))
        self.known[COUNT] = str(len(rows))
        if not rows:
            self._say(self.script.no_match())
            self.done.discard(tool.name)
            return False
        self.done.add(tool.name)
        for row in rows:
            self.known |= {f"{ITEM}.{c}": cell for c, cell in zip(kb.columns, row, strict=True)}
            self._say(self.script.offer())
            while self._chance(0.35):
                self._ask_a_question(about_it=True)
            if row is rows[-1] or self._chance(0.6):
                break
            self._user(self._phrase(self.rng.choice((NO, ANOTHER))))
        said = [each for each in tool.arguments if each.name in wanted]
        if said and self._chance(0.15):
            self._user(self.mouth.correction(self.rng.choice(said)))
            return self._search(tool)
        return True

    def _ask_a_question(self, *, about_it: bool = False) -> None:
        def is_due(line: Line) -> bool:
            labels = labels_in(line.text)
            return bool(labels) == about_it and all(map(self.known.get, labels))

        if lines := [each for each in self.script.lines if each.asked_as and is_due(each)]:
            line = self.rng.choice(lines)
            self.turns.append(UserTurn(self.rng.choice(line.asked_as)))
            self._say(line.text)

    def _digress(self, goal: Declaration) -> bool:
        """To a tool that only reads, after which the open question is asked again."""
        readers = (t for t in self.script.tools if not (t.commits or t.searches or t is goal))
        free = [tool for tool in readers if not self.script.needs(tool)]
        if not (free and self._chance(0.15)):
            return False
        arguments = self.arguments
        self._pursue(self.rng.choice(free))
        self.arguments = arguments
        return True

    def _confirm(self, tool: Declaration) -> bool:
        changeable = [each for each in tool.arguments if each.source == USER]
        while True:
            self._given(tool)
            self._say(self.script.confirmation(tool))
            if self._digress(tool):
                continue
            if not (changeable and self._chance(0.25)):
                break
            self._user(self.mouth.correction(self.rng.choice(changeable)))
        self._user(self._phrase(YES if (agrees := self._chance(0.85)) else NO))
        if not agrees:
            self._say(self.script.refusal(tool))
        return agrees

    def _call(self, tool: Declaration) -> bool:
        arguments, failure = self._given(tool), self.script.failure(tool)
        if failure and self._chance(0.1):
            self.turns.append(Call(tool.name, arguments, Result(error="failed")))
            self._say(failure)
            return False
        fields = {name: self.mouth.varied(example) for name, example in tool.returns.items()}
        self.known |= {f"{tool.name}.{name}": value for name, value in fields.items()}
        self.turns.append(Call(tool.name, arguments, Result(fields=fields or {"ok": True})))
        self._say(self.script.report(tool))
        self.done.add(tool.name)
        return True

    def _given(self, tool: Declaration) -> dict[str, object]:
        given: dict[str, object] = {}
        for each in tool.arguments:
            label = each.name if each.source == USER else each.source
            if each.default in DAYS and label not in self.known:
                day = self.now + timedelta(int(DAYS[each.default or ""]))
                self.known[label] = day.date().isoformat()
            elif each.default is not None:
                self.known.setdefault(label, each.default)
            elif label.startswith("profile.") and label not in self.known:
                value = self.mouth.varied(self.rng.choice(each.values or ["Ab 123456"]))
                self.known[label] = self.profile[label.removeprefix("profile.")] = value
            if value := self.known.get(label, ""):
                given[each.name] = (
                    int(value) if each.kind == NUMBER and value.isdecimal() else value
                )
        return given

    def _volunteered(self, arguments: Sequence[Argument], said: Sequence[str]) -> list[Argument]:
        own = {each.name: each for each in arguments if each.source == USER}
        left = [each for name, each in own.items() if name not in said and name not in self.known]
        return [each for each in self.rng.sample(left, len(left)) if self._chance(self.eagerness)]

    def _user(self, wording: str) -> None:
        values: dict[str, Value] = {
            name: self.mouth.value(self.arguments[name]) for name in labels_in(wording)
        }
        self.known |= {name: value.meant for name, value in values.items()}
        self.turns.append(filled(wording, values))

    def _say(self, wording: str) -> None:
        text = ""
        for literal, label, style, _ in Formatter().parse(wording):
            text += literal + styled(self.known.get((label or "").strip(), ""), style or "")
        self.turns.append(Say(text))

    def _phrase(self, move: str) -> str:
        return self.rng.choice(phrases(move)[:: max(len(phrases(move)) // _WAYS, 1)])

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability
