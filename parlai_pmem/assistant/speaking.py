"""Says replies and runs tools in a live exchange. Nothing commits without consent."""

from collections.abc import Iterable, Sequence

from parlai_pmem.assistant import doubts
from parlai_pmem.assistant.asides import repair
from parlai_pmem.assistant.backend import UNUSABLE, Backend
from parlai_pmem.assistant.calls import Calls
from parlai_pmem.assistant.exchange import LastExchange, Question
from parlai_pmem.assistant.reading import Reading
from parlai_pmem.dialogs.events import Say, SystemTurn
from parlai_pmem.ranking.ranking import Choice, Reply, reply_from
from parlai_pmem.replies.templates import WITHHELD, Action, Template
from parlai_pmem.text import english
from parlai_pmem.text.moves import REFUSALS, YES
from parlai_pmem.text.tokens import in_words, name_words
from parlai_pmem.tools.signatures import Tool
from parlai_pmem.tracking import consent
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.rendering import as_call, spoken
from parlai_pmem.values.gazetteer import NAME


class Speaker:
    """Each step returns whether the system keeps the floor.

    It is made before the state hears the user's turn, and speaks after that.
    """

    def __init__(
        self,
        backend: Backend,
        calls: Calls,
        reading: Reading,
        heard: Heard,
        last: LastExchange,
        *,
        dry_run: bool,
    ) -> None:
        self.backend, self.reading, self.heard, self.last = backend, reading, heard, last
        self.calls, self.dry_run = calls, dry_run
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
        if self.dry_run and self._is_plain_commit(action):
            return self._repair("dry_run")
        if action.template == WITHHELD:
            return not (self.turns and not self.replies[-1].call) and self._repair("no_value")
        if doubts.is_of_outdated_search(action, self.state):
            return self._search_again()
        number, searching = self.domain.number(action.template), self.domain.searching
        approved = self.domain.reply_of(number)
        if approved and action.items in ((), (self.state.focus,)):
            self._warn_of_second(self.domain.tools[name] for name in approved.confirms)
        if self._repeats_forgotten_commit(action):
            self._repair("another")
        turn = Say(reply.text, approved.acts if approved else {})
        if looks_up := turn.is_look_up or number in searching.fetching:
            turn = turn._replace(result=self.calls.fetch(action, self.state))
        self.reading.add_system_turn(turn, action)
        self.replies.append(reply)
        self.turns.append(turn)
        self._note(action, reply)
        if looks_up and self._has_items and not self.state.results:
            return searching.goes_on_after_none or self._repair("no_match")
        return searching.goes_on_after_results if turn.is_look_up else keeps_floor

    def _note(self, action: Action, reply: Reply) -> None:
        domain, template = self.domain, action.template
        self._stands |= self._is_plain_commit(action)
        expects_yes = YES in domain.shown_after(self.state.asked) or self._leads_to_commit(action)
        if template.is_look_up:
            self._look_up = action
        elif template.is_question or expects_yes:
            self._question = Question(reply, action)

    def _is_plain_commit(self, action: Action) -> bool:
        reply = self.domain.reply_of(self.domain.number(action.template))
        needs_yes = bool(reply and reply.name in self.domain.habits.needs_yes)
        return needs_yes and not action.template.is_question

    def _leads_to_commit(self, action: Action) -> bool:
        habit = self.domain.habit_of(self.domain.number(action.template))
        return any(habit in questions for questions in self.domain.habits.needs_yes.values())

    # The open question.

    def _lacks_yes(self, action: Action) -> bool:
        """A plain "Your room is booked" needs a yes to the question that the logs ask before it."""
        reply = self.domain.reply_of(self.domain.number(action.template))
        if not reply or reply.name not in self.domain.habits.needs_yes:
            return False
        is_answer = self._was_asked_for(action) and not self.last.is_interrupted
        is_its_item = action.item in (0, self.before.focus)
        return not (is_answer and is_its_item and consent.says_yes(self.heard, self.before))

    def _was_asked_for(self, action: Action) -> bool:
        """Whether the open question is one whose yes leads to it, and none of our own."""
        reply, question = (
            self.domain.reply_of(self.domain.number(action.template)),
            self.last.question,
        )
        questions = self.domain.habits.needs_yes[reply.name] if reply else ()
        return (
            bool(question and question.action)
            and self.domain.habit_of(self.before.asked) in questions
        )

    def _do_without_yes(self, choices: Sequence[Choice]) -> bool:
        heard = self.heard
        if self.replies:
            return False
        if heard.move in REFUSALS:
            offers = (at for at, c in enumerate(choices) if doubts.is_offer(c.action, self.state))
            if (at := next(offers, 0)) and not self._lacks_yes(choices[at].action):
                return self._act(choices[at:], keeps_floor=False)
            return self._repair("declined")
        is_yes = heard.move == YES or english.is_yes(heard.text)
        if not (self._was_asked_for(choices[0].action) and (is_yes or heard.beliefs)):
            return False
        self._question = question = self.last.question
        is_plain = not (heard.findings or english.may_qualify(heard.text))
        was_asked = question and question.action and question.action.template.is_question
        if not is_plain or (self.last.is_interrupted and was_asked):
            return self._ask_again()
        return self._ask_back("confirm_yes")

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

    def _warn_of_second(self, tools: Iterable[Tool]) -> None:
        """A user who amends a finished booking mustn't get a second one unawares."""
        if any(consent.still_stands(tool, self.state) for tool in tools):
            self._repair("another")

    def _repeats_forgotten_commit(self, action: Action) -> bool:
        """The state knows of no plain reply's commit, nor of a call from before starting over."""
        tools, reply = self.domain.tools, self.domain.reply_of(self.domain.number(action.template))
        if not self._stands or any(tools[name].commits for name in self.state.calls):
            return False
        return bool(reply and reply.confirms) or self._leads_to_commit(action)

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
        if tool.commits and (before_commit := self.calls.before_commit):
            lost, unsure = reply.call._replace(result=UNUSABLE), repair(self.domain, "tool_unsure")
            before_commit(
                [*self.turns, lost, Say(unsure.text)],
                [*self.replies, reply._replace(call=lost), unsure],
            )
        self.has_committed |= tool.commits
        result = self.calls.run(reply.call, self.state)
        self.reading.add_system_turn(call := reply.call._replace(result=result))
        self.replies.append(reply._replace(call=call))
        self.turns.append(call)
        if tool.commits and consent.still_stands(tool, self.state):
            self._stands = english.UNDOING.isdisjoint(name_words(tool.name))
        return result != UNUSABLE or self._repair("tool_unsure" if tool.commits else "tool_failed")

    # The live loop's own words.

    def _ask(self, repair: str, slot: str) -> bool:
        """The policy then reads the answer together with the turn before it."""
        unanswered = self.reading.transcript.unanswered
        declared = (r for r in self.domain.replies if r.name == f"{repair}_{slot}")
        if (own := next(declared, None)) and not own.wordings[0].template.placeholders:
            self._say(Reply(own.wordings[0].template.parts[0], 0.0, name=own.name))
        else:
            self._repair(repair, slot=in_words(slot))
        self.reading.tell_taggers(Say("", {"request": (slot,)}))
        self.reading.transcript.unanswered = unanswered
        self.state.ask_for(slot)
        self._question = Question(self.replies[-1], slot=slot)
        return False

    def _repair(self, name: str, **values: str) -> bool:
        """Words of the live loop's own. The policy learns only that the user has had a reply."""
        no_match = Reply(self.model.config.no_match, 0.0, name=name)
        return self._say(no_match if name == "no_match" else repair(self.domain, name, **values))

    def _say(self, reply: Reply) -> bool:
        self.replies.append(reply)
        self.turns.append(Say(reply.text))
        self.reading.transcript.unanswered = 0
        return False

    @property
    def _has_items(self) -> bool:
        return bool(self.domain.kb.rows or self.backend.look_up)
