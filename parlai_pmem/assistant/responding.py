"""The system's side of one live exchange: it speaks and calls until it yields the floor.

The policy proposes. Whatever it scores, a committing call needs the user's consent, and after a
call that didn't plainly succeed, only a reply that is meant for that outcome may be said.
"""

import logging
from collections.abc import Iterable, Sequence

from parlai_pmem.assistant import doubts
from parlai_pmem.assistant.backend import Backend
from parlai_pmem.assistant.choices import Decision, Steps
from parlai_pmem.assistant.reading import Reading
from parlai_pmem.dialogs.events import Call, Result, Say, SystemTurn
from parlai_pmem.ranking.ranking import Choice, Reply, reply_from
from parlai_pmem.replies.inventory import COUNTED, DECLINED, OUTCOME
from parlai_pmem.replies.templates import ITEM, RESULT, WITHHELD, Action, Template
from parlai_pmem.text.tokens import name_words
from parlai_pmem.tools.outcomes import DIFFERS, EMPTY, SUCCEEDED
from parlai_pmem.tools.running import ToolError
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.rendering import as_call, settled, spoken
from parlai_pmem.values.gazetteer import NAME

log = logging.getLogger(__name__)

MAX_REPLIES = 8  # to one user turn


class Responder:
    """Each step returns whether the system keeps the floor. No `replies` means the fallback."""

    def __init__(
        self, backend: Backend, reading: Reading, heard: Heard, *, dry_run: bool, is_retry: bool
    ) -> None:
        """`is_retry`: the last turn fell back, so a yes may answer that and not the question."""
        self.backend, self.reading, self.heard = backend, reading, heard
        self.dry_run, self.is_retry = dry_run, is_retry
        self.model, self.state = backend.model, reading.transcript.state
        self.domain = self.state.domain
        self.replies: list[Reply] = []
        self.turns: list[SystemTurn] = []
        self.has_committed = False

    def respond(self, familiarity: float, pending: Tool | None) -> Steps[None]:
        """`pending` is a tool that we had asked consent for in our own words."""
        if not familiarity or familiarity < self.model.thresholds.familiarity:
            return
        keeps_floor = True
        if contested := self.heard.contested:
            keeps_floor = self._ask("one_value", self.domain.gazetteer.slots[contested[0]])
        elif pending and self._has_consent(pending):
            keeps_floor = self._call(pending)
        elif self._asks_again_after_no_results():
            keeps_floor = self._search_again()
        while keeps_floor and len(self.replies) < MAX_REPLIES:
            decision = yield self.model.policy, self.reading.transcript
            keeps_floor = self._step(decision, familiarity)

    def _step(self, decision: Decision, familiarity: float) -> bool:
        state = self.state
        has_items = self._has_items or self.domain.result_columns
        if self.turns and isinstance(called := self.turns[-1], Call):
            if (keeps_floor := self._report(self.domain.tools[called.name], decision)) is not None:
                return keeps_floor
        elif has_items and doubts.offers_from_nothing(decision, state):
            return self._repair("no_match")
        if not self.replies:
            return self._open(decision, familiarity)
        if not (state.last_call and self.replies[-1].call):  # so no reply is due
            is_free = bool(decision.choices) and not decision.barred
            return is_free and self._act(decision.choices, decision.keeps_floor)
        if decision.barred and (keeps_floor := self._make_up_for(decision)) is not None:
            return keeps_floor
        if not decision.choices or (decision.barred and decision.barred.template.items == 1):
            return self._repair("no_value")
        return self._act(decision.choices, decision.keeps_floor)

    def _open(self, decision: Decision, familiarity: float) -> bool:
        """The first reply to a user's turn."""
        support = doubts.support(decision.choices, self.state) if decision.choices else 0
        is_sure = support and familiarity * decision.share * support >= self._least_confidence
        if decision.choices and self._takes_change_for_refusal(decision.choices[0].action):
            return self._confirm(self.domain.tools[self.state.declined], decision.choices[1:])
        if doubts.passes_over_new_request(
            decision.choices[:1] if is_sure else (), self.heard, self.state
        ):
            return self._search_again()
        agreed = next(filter(self._has_consent, self.domain.tools.values()), None)
        if agreed and (decision.barred or not is_sure):
            return self._call(agreed)  # though the logs never show it at this point
        if decision.barred and (keeps_floor := self._make_up_for(decision)) is not None:
            return keeps_floor
        return bool(is_sure) and self._act(decision.choices, decision.keeps_floor)

    def _act(self, choices: Sequence[Choice], keeps_floor: bool) -> bool:
        action, reply = choices[0].action, reply_from(choices, self.state)
        if reply.label in (each.label for each in self.replies):
            return False  # it has come full circle
        if tool := self.domain.tools.get(action.template.tool):
            if tool.commits and not self._has_consent(tool):
                return self._confirm(tool, choices)
            return self._run(tool, reply)
        if action.template == WITHHELD:
            return not (self.turns and not self.replies[-1].call) and self._repair("no_value")
        if doubts.is_of_outdated_search(action, self.state):
            return self._search_again()
        number, searching = self.domain.number(action.template), self.domain.searching
        approved = self.domain.reply_of(number)
        if approved and action.items in ((), (self.state.focus,)):
            self._warn_of_second(self.domain.tools[name] for name in approved.confirms)
        turn = Say(reply.text, approved.acts if approved else {})
        if looks_up := turn.is_look_up or number in searching.fetching:
            turn = turn._replace(result=self.backend.fetch(action, self.state))
        self.reading.add_system_turn(turn, action)
        self.replies.append(reply)
        self.turns.append(turn)
        if looks_up and self._has_items and not self.state.results:
            return searching.goes_on_after_none or self._repair("no_match")
        return searching.goes_on_after_results if turn.is_look_up else keeps_floor

    # Tools.

    def _has_consent(self, tool: Tool) -> bool:
        return not self.is_retry and consent.has_consent(tool, self.heard, self.state)

    def _confirm(self, tool: Tool, choices: Sequence[Choice]) -> bool:
        """In the builder's words if they show all of the arguments, or else in ours."""
        state = self.state
        if consent.has_just_done(tool, state):
            return self._repair("already_done")
        if consent.is_outdated(tool, state):
            return self._search_again()
        for at, choice in enumerate(choices if tool.name not in state.agreed else ()):
            trial = state.fork()
            trial.say(choice.action)
            if tool.name in trial.proposed and not consent.unshown(tool, trial):
                return self._act(choices[at:], keeps_floor=False)
        self._warn_of_second([tool])
        shown = [
            f"{_words(each.name)}: {spoken(each.slot, values, state)}"
            for each in tool.parameters
            if (values := state.argument(each))
        ]
        item = state.values.row(state.focus)[NAME]
        is_unnamed = any(each.is_items for each in tool.parameters) and item not in " ".join(shown)
        arguments = ", ".join([item] * is_unnamed + shown)
        name = "confirm" if arguments else "confirm_plain"
        self._repair(name, action=_words(tool.name), arguments=arguments)
        state.ask_consent(tool)
        return False

    def _takes_change_for_refusal(self, action: Action) -> bool:
        """To "No, on Friday", the answer is another question, and not "Nothing is booked"."""
        tool = self.domain.tools.get(self.state.declined)
        is_denial = DECLINED in self.domain.conditions.get(self.domain.number(action.template), {})
        return bool(tool and is_denial and self.heard.beliefs and not self.state.missing(tool))

    def _warn_of_second(self, tools: Iterable[Tool]) -> None:
        """A user who amends a finished booking mustn't get a second one unawares."""
        if any(consent.still_stands(tool, self.state) for tool in tools):
            self._repair("another")

    def _asks_again_after_no_results(self) -> bool:
        """Few logs show a second try after a search that failed, or found nothing."""
        state, search = self.state, self.state.last_search
        if not search or state.results or state.missing(search):
            return False
        given = {self.domain.gazetteer.slots[each.slot] for each in self.heard.beliefs}
        is_new = state.results is None or not state.is_current(search)
        return is_new and any(each.slot in given for each in search.parameters)

    def _search_again(self) -> bool:
        search = self.state.last_search
        return bool(search and not self.state.missing(search) and self._call(search))

    def _call(self, tool: Tool) -> bool:
        """Of our own accord."""
        call = as_call(Action(Template.of_call(tool.name)), self.state)
        return self._run(tool, Reply("", 1.0, call=call))

    def _run(self, tool: Tool, reply: Reply) -> bool:
        assert reply.call
        if tool.commits and self.dry_run:
            return self._repair("dry_run")
        self.has_committed |= tool.commits
        is_unusable = False
        try:
            result = self.backend.run(reply.call, self.state)
        except ToolError as error:
            log.error(f"The tool {tool.name} failed: {error}")
            result, is_unusable = Result(error="no usable result"), True
        self.reading.add_system_turn(call := reply.call._replace(result=result))
        self.replies.append(reply._replace(call=call))
        self.turns.append(call)
        return not is_unusable or self._repair("tool_unsure" if tool.commits else "tool_failed")

    def _report(self, tool: Tool, decision: Decision) -> bool | None:
        """None where the policy may say what it likes of the call that has just returned."""
        outcome, choices = self.state.calls[tool.name].outcome, decision.choices
        meant = [each for each in choices if self._depends_on(each.action, tool)]
        if outcome == SUCCEEDED and self.state.results == 0 and not tool.commits:
            outcome = EMPTY if tool.returns_items else outcome  # the user had ruled them all out
        if outcome == SUCCEEDED and not tool.commits:
            return None
        if outcome == SUCCEEDED:
            if decision.barred:  # its status, or a field, isn't what a success has in the logs
                return self._act(meant, False) if meant else self._repair("tool_unsure")
            meant = [each for each in choices if each in meant or _tells_of(each.action, tool)]
        if meant:
            return self._act(meant, decision.keeps_floor and meant[0] is choices[0])
        if outcome == SUCCEEDED:
            return self._repair("done")
        if outcome == EMPTY and not tool.commits:
            return self._repair("no_match")
        return self._repair("tool_unsure" if outcome == DIFFERS else "tool_failed")

    def _depends_on(self, action: Action, tool: Tool) -> bool:
        condition = self.domain.conditions.get(self.domain.number(action.template), {})
        facts = (OUTCOME, tool.name) if tool.commits else (OUTCOME, tool.name, COUNTED)
        is_failed = self.state.calls[tool.name].outcome != SUCCEEDED
        # A reply that the logs use after a success too may well claim one.
        return any(
            name in condition and not (is_failed and SUCCEEDED in condition[name]) for name in facts
        )

    # Repairs.

    def _make_up_for(self, decision: Decision) -> bool | None:
        """Says why the policy can't do what it would, where the user can be told that."""
        assert decision.barred
        state, template = self.state, decision.barred.template
        if tool := self.domain.tools.get(template.tool):
            if missing := state.missing(tool):
                return self._ask_for(missing[0])
            return self._confirm(tool, decision.choices) if tool.commits else None
        reply = self.domain.reply_of(self.domain.number(template))
        for tool in (self.domain.tools[name] for name in (reply.confirms if reply else ())):
            if not consent.may_propose(tool, state):
                return self._confirm(tool, ())
        about_named = (each for each in decision.choices if each.action.item in self.heard.items)
        if named := [each for each in about_named if each.action.template == template]:
            return self._act(named, keeps_floor=False)  # it only doubted which item
        condition = self.domain.conditions.get(self.domain.number(template), {})
        if state.declined in condition.get(DECLINED, ()):
            return self._repair("declined")
        if state.focus and not all(state.fact(n) for n in condition if n.startswith(f"{ITEM}.")):
            return self._repair("no_value")
        if state.focus and template.items == 1 and decision.barred.item in (0, state.focus):
            row, numbers = state.values.row(state.focus), self.domain.slot_numbers
            if not all(row[numbers[name]] for name in template.item_columns):
                return self._repair("no_value")
        for each in template.placeholders:
            is_called = each.source == RESULT and each.name.partition(".")[0] in state.calls
            if is_called and not settled(each, state):
                return self._repair("no_value")
            parameter = each.source not in (ITEM, RESULT) and self.domain.parameters.get(each.name)
            if parameter and parameter.is_users and not state.argument(parameter):
                return self._ask("ask", each.name)
        return None

    def _ask_for(self, parameter: Parameter) -> bool | None:
        if parameter.is_users:
            return self._ask("ask", parameter.slot)
        awaits_item = parameter.is_items and not self.state.focus
        return None if awaits_item else self._repair("lacks", slot=_words(parameter.name))

    def _ask(self, repair: str, slot: str) -> bool:
        """The policy then reads the answer together with the turn before it."""
        unanswered = self.reading.transcript.unanswered
        self._repair(repair, slot=_words(slot))
        self.reading.tell_taggers(Say("", {"request": (slot,)}))
        self.reading.transcript.unanswered = unanswered
        self.state.ask_for(slot)
        return False

    def _repair(self, name: str, **values: str) -> bool:
        """Words of the live loop's own. The policy learns only that the user has had a reply."""
        is_option = name == "no_match"
        text = (
            self.model.config.no_match if is_option else self.domain.repairs[name].format(**values)
        )
        self.replies.append(Reply(text, 0.0, name=name))
        self.turns.append(Say(text))
        self.reading.transcript.unanswered = 0
        return False

    @property
    def _has_items(self) -> bool:
        return bool(self.domain.kb.rows or self.backend.look_up)

    @property
    def _least_confidence(self) -> float:
        thresholds, is_whole = self.model.thresholds, all(self.reading.transcript.profile)
        return thresholds.confidence if is_whole else thresholds.confidence_without_profile


def _tells_of(action: Action, tool: Tool) -> bool:
    fields = (each.name for each in action.template.placeholders if each.source == RESULT)
    return any(name.partition(".")[0] == tool.name for name in fields)


def _words(name: str) -> str:
    return " ".join(name_words(name))
