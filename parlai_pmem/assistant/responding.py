"""The system's side of one live exchange: it speaks and calls until it yields the floor.

The policy proposes. Whatever it scores, a committing call needs the user's consent, and after a
call that didn't plainly succeed, only a reply that is meant for that outcome may be said.
"""

import logging
from collections.abc import Iterable, Sequence

from parlai_pmem.assistant import doubts
from parlai_pmem.assistant.asides import in_words, repair
from parlai_pmem.assistant.backend import Backend
from parlai_pmem.assistant.choices import Decision, Steps
from parlai_pmem.assistant.exchange import LastExchange, Question
from parlai_pmem.assistant.reading import Reading
from parlai_pmem.dialogs.events import Call, Result, Say, SystemTurn, is_look_up
from parlai_pmem.ranking.ranking import Choice, Reply, reply_from
from parlai_pmem.replies.inventory import COUNTED, DECLINED, OUTCOME
from parlai_pmem.replies.templates import ITEM, RESULT, WITHHELD, Action, Template
from parlai_pmem.text import english
from parlai_pmem.text.moves import OTHER, QUESTION, REFUSALS, YES
from parlai_pmem.text.tokens import name_words
from parlai_pmem.tools.outcomes import DIFFERS, EMPTY, SUCCEEDED
from parlai_pmem.tools.running import ToolError
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.habits import tokens_of
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.rendering import as_call, settled, spoken
from parlai_pmem.values.gazetteer import NAME

log = logging.getLogger(__name__)

MAX_REPLIES = 8  # to one user turn


class Responder:
    """Each step returns whether the system keeps the floor. No `replies` means the fallback.

    It is made before the state hears the user's turn, and responds after that.
    """

    def __init__(
        self, backend: Backend, reading: Reading, heard: Heard, last: LastExchange, *, dry_run: bool
    ) -> None:
        self.backend, self.reading, self.heard, self.last = backend, reading, heard, last
        self.dry_run = dry_run
        self.model, self.state = backend.model, reading.transcript.state
        self.domain, self.before = self.state.domain, self.state.snapshot()
        self.replies: list[Reply] = []
        self.turns: list[SystemTurn] = []
        self.has_committed = False
        self.only_asks_back = False  # the turn was put aside, and the dialog is as it was
        self._question: Question | None = None
        self._look_up = last.look_up
        self._options: Sequence[str] = ()
        self._stands = last.has_committed

    def respond(self, *, is_opening: bool) -> Steps[None]:
        heard, state = self.heard, self.state
        pending = self.domain.tools.get(self.before.pending)  # that we had asked for ourselves
        known = 1 if is_opening else doubts.how_known(heard, state, self.model)
        keeps_floor = True
        if known and heard.contested:
            keeps_floor = self._ask("one_value", self.domain.gazetteer.slots[heard.contested[0]])
        elif known and pending and self._has_consent(pending):
            keeps_floor = self._call(pending)
        elif known and self._asks_again_after_no_results():
            keeps_floor = self._search_again()
        elif known and heard.meaning and (made := self._stand_in()) is not None:
            keeps_floor = made
        elif known and doubts.asks_several(heard, self.model.policy.featurizer):
            keeps_floor = self._ask_back("one_question")
        while known and keeps_floor and len(self.replies) < MAX_REPLIES:
            decision = yield self.model.policy, self.reading.transcript
            keeps_floor = self._step(decision, known)
        if not self.replies and state.declined and heard.move in REFUSALS:
            self._repair("declined")
        elif not self.replies and doubts.corrects_nothing(heard, state):
            self._ask_back("what_change")
        elif self._was_side_question():
            self._ask_again()

    def exchange(self) -> LastExchange:
        """What the next turn needs of this one."""
        said = [each for each in self.replies if each.text and not is_look_up(each.text)]
        if self.only_asks_back:
            return self.last._replace(
                said=said, options=self._options, is_interrupted=not self._question
            )
        return LastExchange(said, self._question, self._look_up, has_committed=self._stands)

    def _step(self, decision: Decision, known: float) -> bool:
        state = self.state
        has_items = self._has_items or self.domain.result_columns
        if self.turns and isinstance(called := self.turns[-1], Call):
            if (keeps_floor := self._report(self.domain.tools[called.name], decision)) is not None:
                return keeps_floor
        elif has_items and doubts.offers_from_nothing(decision, state):
            return self._repair("no_match")
        if not self.replies:
            return self._open(decision, known)
        if not (state.last_call and self.replies[-1].call):  # so no reply is due
            is_free = bool(decision.choices) and not decision.barred
            return is_free and self._act(decision.choices, decision.keeps_floor)
        if decision.barred and (keeps_floor := self._make_up_for(decision)) is not None:
            return keeps_floor
        if not decision.choices or (decision.barred and decision.barred.template.items == 1):
            return self._repair("no_value")
        return self._act(decision.choices, decision.keeps_floor)

    def _open(self, decision: Decision, known: float) -> bool:
        """The first reply to a user's turn."""
        support = doubts.support(decision.choices, self.state) if decision.choices else 0
        is_sure = support and known * decision.share * support >= self._least_confidence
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
        if decision.choices and doubts.is_no_answer(
            decision.choices[0].action, self.heard, self.before, self.model
        ):
            return False
        if options := doubts.likely_questions(decision.choices, self.domain):
            self._options = options
            return self._ask_back("which", first=options[0], second=options[1])
        is_held = bool(decision.choices) and self._lacks_yes(decision.choices[0].action)
        return bool(is_sure or is_held) and self._act(decision.choices, decision.keeps_floor)

    def _act(self, choices: Sequence[Choice], keeps_floor: bool) -> bool:
        action, reply = choices[0].action, reply_from(choices, self.state)
        if reply.label in (each.label for each in self.replies):
            return False  # it has come full circle
        if tool := self.domain.tools.get(action.template.tool):
            if tool.commits and not self._has_consent(tool):
                return self._confirm(tool, choices)
            return self._run(tool, reply)
        if self._lacks_yes(action):
            return self._do_without_yes(choices)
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
        self._note(action, reply)
        if looks_up and self._has_items and not self.state.results:
            return searching.goes_on_after_none or self._repair("no_match")
        return searching.goes_on_after_results if turn.is_look_up else keeps_floor

    def _note(self, action: Action, reply: Reply) -> None:
        habits = self.domain.habits
        self._stands |= reply.name in habits.needs_yes and not action.template.is_question
        if action.template.is_look_up:
            self._look_up = action
        elif action.template.is_question or YES in self.domain.shown_after(self.state.asked):
            self._question = Question(reply, action)

    # The open question.

    def _lacks_yes(self, action: Action) -> bool:
        """A plain "Your room is booked" needs a yes to the question that the logs ask before it."""
        reply = self.domain.reply_of(self.domain.number(action.template))
        if not reply or (questions := self.domain.habits.needs_yes.get(reply.name)) is None:
            return False
        before = self.before
        is_asked = self.domain.habit_of(before.asked) in questions and not self.last.is_interrupted
        is_its_item = action.item in (0, before.focus, *self.heard.items)
        return not (is_asked and is_its_item and consent.says_yes(self.heard, before))

    def _do_without_yes(self, choices: Sequence[Choice]) -> bool:
        heard, action = self.heard, choices[0].action
        if self.replies:
            return False
        if heard.move in REFUSALS:
            offers = (
                at for at, each in enumerate(choices) if doubts.is_offer(each.action, self.state)
            )
            if (at := next(offers, 0)) and not self._lacks_yes(choices[at].action):
                return self._act(choices[at:], keeps_floor=False)
            return self._repair("declined")
        reply = self.domain.reply_of(self.domain.number(action.template))
        is_asked = (
            reply
            and self.domain.habit_of(self.before.asked) in self.domain.habits.needs_yes[reply.name]
        )
        if is_asked and heard.move == YES and not heard.beliefs and not self.last.is_interrupted:
            self._question = self.last.question
            return self._ask_back("confirm_yes")
        if is_asked and (heard.move == YES or heard.beliefs):
            self._ask_again()
        return False

    def _stand_in(self) -> bool | None:
        """Answers what the logs never show at this point. None where the policy knows better."""
        heard, before = self.heard, self.before
        shown = self.domain.shown_after(before.asked)
        if heard.items or heard.limits or not set(shown).isdisjoint(tokens_of(heard, self._slots)):
            return None
        if heard.beliefs:
            return self._correct()
        is_refusal = heard.move in REFUSALS
        if not (heard.move == YES or is_refusal) or heard.findings or before.proposed:
            return None
        if (is_refusal and not set(shown).isdisjoint(REFUSALS)) or doubts.is_asked(
            heard, self.model
        ):
            return None
        reply = self.domain.reply_of(before.asked)
        if slots := before.awaited or (reply.asks if reply else ()):
            return self._repair("anything_else") if is_refusal else self._ask("ask", slots[0])
        return None if self.last.question else self._repair("anything_else")

    def _correct(self) -> bool | None:
        """The offer stays if it still fits. If not, the search is made again."""
        state, names, question = self.state, self._slots, self.last.question
        given = [each.slot for each in self.heard.beliefs]
        if consent.says_yes(self.heard, self.before) and set(given) <= self.before.beliefs.keys():
            return None
        if not state.focus or (question and question.slot):
            return None
        if consent.changed_since_search(state):
            return self._search_again()
        if not all(each.admits(state.values.row(state.focus)) for each in state.criteria()):
            look_up = self._look_up and doubts.with_latest_values(self._look_up, state)
            return self._act([Choice(look_up, 1.0)], keeps_floor=True) if look_up else None
        reply = self.domain.reply_of(self.before.asked)
        is_offer = question and question.action and not (reply and reply.asks)
        if not is_offer or self.heard.move == QUESTION or self._stands:
            return None
        values = (
            f"{in_words(names[n])}: {spoken(names[n], state.believed(n), state)}" for n in given
        )
        self._repair("noted", arguments=", ".join(values))
        return self._ask_again()

    def _was_side_question(self) -> bool:
        """The user has had an answer that the logs never give to the open question."""
        heard, question, state = self.heard, self.last.question, self.state
        if not (question and self.replies) or heard.move not in (QUESTION, OTHER) or heard.beliefs:
            return False
        habits, asked = self.domain.habits, self.domain.habit_of(self.before.asked)
        is_logged = self.domain.habit_of(state.asked) in habits.follows.get(asked, ())
        is_plain = all(isinstance(turn, Say) and not turn.result for turn in self.turns)
        is_open = not (self.only_asks_back or self._asks or self._stands > self.last.has_committed)
        is_awaited = bool(self.before.proposed or question.slot) or not is_logged
        return is_plain and is_open and is_awaited and state.focus == self.before.focus

    @property
    def _asks(self) -> bool:
        question = self._question
        return bool(question and (not question.action or question.action.template.is_question))

    def _ask_again(self) -> bool:
        state, question = self.state, self.last.question
        if question and question.tool:
            return self._confirm(self.domain.tools[question.tool], ())
        if question and question.slot:
            return self._ask("ask", question.slot)
        if question and question.action:
            action = doubts.with_latest_values(question.action, state)
            if action and doubts.can_be_said_again(action, state):
                return self._act([Choice(action, question.reply.probability)], keeps_floor=False)
        return False

    def _ask_back(self, name: str, **values: str) -> bool:
        self.only_asks_back = True
        return self._repair(name, **values)

    # Tools.

    def _has_consent(self, tool: Tool) -> bool:
        return not self.last.is_interrupted and consent.has_consent(tool, self.heard, self.state)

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
            f"{in_words(each.name)}: {spoken(each.slot, values, state)}"
            for each in tool.parameters
            if (values := state.argument(each))
        ]
        item = state.values.row(state.focus)[NAME]
        is_unnamed = any(each.is_items for each in tool.parameters) and item not in " ".join(shown)
        arguments = ", ".join([item] * is_unnamed + shown)
        name = "confirm" if arguments else "confirm_plain"
        self._repair(name, action=in_words(tool.name), arguments=arguments)
        state.ask_consent(tool)
        self._question = Question(self.replies[-1], tool=tool.name)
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
        if tool.commits and consent.still_stands(tool, self.state):
            self._stands = english.UNDOING.isdisjoint(name_words(tool.name))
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
        return None if awaits_item else self._repair("lacks", slot=in_words(parameter.name))

    def _ask(self, repair: str, slot: str) -> bool:
        """The policy then reads the answer together with the turn before it."""
        unanswered = self.reading.transcript.unanswered
        self._repair(repair, slot=in_words(slot))
        self.reading.tell_taggers(Say("", {"request": (slot,)}))
        self.reading.transcript.unanswered = unanswered
        self.state.ask_for(slot)
        self._question = Question(self.replies[-1], slot=slot)
        return False

    def _repair(self, name: str, **values: str) -> bool:
        """Words of the live loop's own. The policy learns only that the user has had a reply."""
        no_match = Reply(self.model.config.no_match, 0.0, name=name)
        reply = no_match if name == "no_match" else repair(self.domain, name, **values)
        self.replies.append(reply)
        self.turns.append(Say(reply.text))
        self.reading.transcript.unanswered = 0
        return False

    @property
    def _slots(self) -> Sequence[str]:
        return self.domain.gazetteer.slots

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
