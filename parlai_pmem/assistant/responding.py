"""Decides the system's side of one live exchange, until it yields the floor.

The policy proposes. The live loop stands in where the logs never show such a turn, and after a
call that didn't plainly succeed, only a reply that is meant for that outcome may be said.
"""

from collections.abc import Sequence

from parlai_pmem.assistant import doubts
from parlai_pmem.assistant.choices import Decision, Steps
from parlai_pmem.assistant.exchange import LastExchange
from parlai_pmem.assistant.speaking import Speaker
from parlai_pmem.dialogs.events import Call, Say, is_look_up
from parlai_pmem.ranking.ranking import Choice
from parlai_pmem.replies.inventory import COUNTED, DECLINED, LEFT, NONE, OUTCOME
from parlai_pmem.replies.templates import ITEM, RESULT, Action
from parlai_pmem.text import english
from parlai_pmem.text.moves import NO, OTHER, QUESTION, REFUSALS, YES
from parlai_pmem.text.tokens import in_words
from parlai_pmem.tools.outcomes import DIFFERS, EMPTY, SUCCEEDED
from parlai_pmem.tools.signatures import Parameter, Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.habits import tokens_of
from parlai_pmem.tracking.rendering import settled, spoken

MAX_REPLIES = 8  # to one user turn


class Responder(Speaker):
    """No `replies` means the fallback."""

    def respond(self, *, is_opening: bool) -> Steps[None]:
        heard, state = self.heard, self.state
        pending = self.domain.tools.get(self.before.pending)  # that we had asked for ourselves
        known = 1 if is_opening else doubts.how_known(heard, state, self.model)
        keeps_floor = True
        if known and heard.contested:
            keeps_floor = self._ask("one_value", self.domain.gazetteer.slots[heard.contested[0]])
        elif known and pending and self._has_consent(pending):
            keeps_floor = self._call(pending)
        elif (pending or self._declines_second) and heard.move == NO and not heard.findings:
            keeps_floor = self._repair("declined")
        elif not state.agreed and doubts.asks_of_unknown_item(
            heard, state, self.model.policy.featurizer
        ):
            keeps_floor = self._ask_back("no_value")
        elif known and self._asks_again_after_no_results():
            keeps_floor = self._search_again()
        elif known and heard.meaning and heard.words and (made := self._stand_in()) is not None:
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
        elif (question := self.last.question) and self._was_side_question():
            self.only_asks_back, self._question = True, question
            self.replies.append(question.reply)
            self.turns.append(Say(question.reply.text))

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
        decision = doubts.as_logs_go_on(decision, self.heard, self.before)
        decision = doubts.past_settled_question(decision, self.state, self.before)
        decision = doubts.past_given_arguments(decision, self.state)
        answer = doubts.sole_answer(self.heard, self.state, self.model)
        if answer and answer not in (each.action for each in decision.choices[:1]):
            return self._act([Choice(answer, 1.0)], keeps_floor=False)
        if decision.choices and doubts.tells_of_named_item(
            decision.choices[0].action, self.heard, self.state
        ):
            return self._act(decision.choices, keeps_floor=False)
        if decision.choices and doubts.refuses_tool(
            decision.choices[0].action, self.heard, self.state
        ):
            return self._repair("declined")
        support = doubts.support(decision.choices, self.state) if decision.choices else 0
        is_sure = support and known * decision.share * support >= self._least_confidence
        if decision.choices and self._takes_change_for_refusal(decision.choices[0].action):
            return self._confirm(self.domain.tools[self.state.declined], decision.choices[1:])
        if doubts.passes_over_new_request(
            decision.choices[:1] if is_sure else (), self.heard, self.state
        ):
            return self._search_again()
        agreed = next(filter(self._has_consent, self.domain.tools.values()), None)
        is_order = agreed and english.commands(self.heard.text, agreed.verb)
        if agreed and (decision.barred or not is_sure or is_order):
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

    def _takes_change_for_refusal(self, action: Action) -> bool:
        """To "No, on Friday", the answer is another question, and not "Nothing is booked"."""
        tool = self.domain.tools.get(self.state.declined)
        is_denial = DECLINED in self.domain.conditions.get(self.domain.number(action.template), {})
        return bool(tool and is_denial and self.heard.beliefs and not self.state.missing(tool))

    def _asks_again_after_no_results(self) -> bool:
        """Few logs show a second try after a search that failed, or found nothing."""
        state, search = self.state, self.state.last_search
        if not search or state.results or state.missing(search):
            return False
        given = {self.domain.gazetteer.slots[each.slot] for each in self.heard.beliefs}
        is_new = state.results is None or not state.is_current(search)
        return is_new and any(each.slot in given for each in search.parameters)

    # After a call, and where the policy is barred.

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
        if LEFT in condition and NONE not in condition[LEFT] and state.results and not state.left:
            return self._repair("no_more")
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

    # What the logs never show.

    def _stand_in(self) -> bool | None:
        """Answers what the logs never show at this point. None where the policy knows better."""
        heard, before = self.heard, self.before
        shown = self.domain.shown_after(before.asked)
        if heard.items or heard.limits or not set(shown).isdisjoint(tokens_of(heard, self._slots)):
            return None
        if heard.beliefs:
            return None if doubts.sole_answer(heard, self.state, self.model) else self._correct()
        is_refusal = heard.move in REFUSALS
        if not (heard.move == YES or is_refusal) or heard.findings or before.proposed:
            return None
        if (is_refusal and not set(shown).isdisjoint(REFUSALS)) or doubts.asked_for(
            heard, self.model
        ):
            return None
        if slots := before.asked_slots:
            return self._repair("anything_else") if is_refusal else self._ask("ask", slots[0])
        if self.last.question or self.model.policy.featurizer.only_answers:
            return None
        for tool in self.domain.tools.values() if not (is_refusal or self._stands) else ():
            if tool.commits and tool.verb in heard.words and not self.state.missing(tool):
                return self._confirm(tool, doubts.confirmations(tool, self.state))
        return self._repair("anything_else")

    def _correct(self) -> bool | None:
        """The offer stays if it still fits. If not, the search is made again."""
        state, names, question = self.state, self._slots, self.last.question
        given = [each.slot for each in self.heard.beliefs]
        if consent.says_yes(self.heard, self.before) and set(given) <= self.before.beliefs.keys():
            return None
        if (state.items and not state.focus) or (question and question.slot):
            return None
        if consent.changed_since_search(state):
            return self._search_again()
        if state.focus and not all(
            c.admits(state.values.row(state.focus)) for c in state.criteria()
        ):
            look_up = self._look_up and doubts.with_latest_values(self._look_up, state)
            return self._act([Choice(look_up, 1.0)], keeps_floor=True) if look_up else None
        is_change = any(state.believed(n) != self.before.believed(n) for n in given)
        if self._stands and is_change and not question:
            for tool in self.domain.tools.values():
                if tool.commits and consent.still_stands(tool, state):
                    return self._confirm(tool, doubts.confirmations(tool, state))
            return self._ask_back("still_stands")
        reply = self.domain.reply_of(self.before.asked)
        offers = (
            question and question.action and (state.focus or question.action.template.placeholders)
        )
        is_offer = offers and not (reply and reply.asks)
        if not is_offer or self.heard.move == QUESTION or self._stands:
            return None
        values = (spoken(names[n], state.believed(n), state) for n in given)
        self._repair("noted", values=self.domain.join(list(values)))
        return self._ask_again()

    def _was_side_question(self) -> bool:
        """The user has had an answer that the logs never give to the open question."""
        heard, question, state = self.heard, self.last.question, self.state
        is_bare = heard.move in (QUESTION, OTHER) and not heard.beliefs
        if not (
            question and self.replies and (is_bare or doubts.sole_answer(heard, state, self.model))
        ):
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

    @property
    def _declines_second(self) -> bool:
        tool = self.domain.tools.get(self.state.declined)
        return bool(tool and consent.still_stands(tool, self.state))

    @property
    def _slots(self) -> Sequence[str]:
        return self.domain.gazetteer.slots

    @property
    def _least_confidence(self) -> float:
        thresholds, is_whole = self.model.thresholds, all(self.reading.transcript.profile)
        return thresholds.confidence if is_whole else thresholds.confidence_without_profile


def _tells_of(action: Action, tool: Tool) -> bool:
    fields = (each.name for each in action.template.placeholders if each.source == RESULT)
    return any(name.partition(".")[0] == tool.name for name in fields)
