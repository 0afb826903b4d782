"""Learns where a reply is true, from the states in which the logs use it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from parlai_pmem.dialogs.events import LOOK_UP
from parlai_pmem.learning.induction import Use
from parlai_pmem.learning.tools import NEARLY_ALWAYS
from parlai_pmem.replies.inventory import (
    AFTER,
    COUNTED,
    FOCUSED,
    LEFT,
    NONE,
    OUTCOME,
    WHICH_ITEM,
    Condition,
)
from parlai_pmem.replies.templates import COUNT, ITEM, Template
from parlai_pmem.text.tokens import name_words, split
from parlai_pmem.tools.outcomes import SUCCEEDED
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.quantities import as_quantity

_BY_CHANCE = 0.001  # that a fact would hold at all of them
_COMMON = 0.7  # a cell that more of the items have tells nothing by always being there
_FEW_VALUES = 6  # of a field that a reply may depend on without saying it


class ConditionLearner:
    def __init__(self, domain: Domain, uses: Sequence[Use], least: int) -> None:
        self.domain = domain
        names = [f"{ITEM}.{column}" for column in domain.kb.columns[1:]]
        fields = (
            f"{t}.{f}"
            for use in uses
            for t, call in use.moment.state.calls.items()
            for f in call.fields
        )
        names += dict.fromkeys(fields)
        names += dict.fromkeys(
            f"profile.{name}" for use in uses for name in use.moment.state.profile
        )
        self.rates: dict[str, Counter[str]] = defaultdict(Counter)  # of each fact's values
        self.rates_at: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by place too
        people: dict[tuple[str, str], set[Hashable]] = defaultdict(set)
        for use in uses[:: len(uses) // 3000 + 1]:
            for name in (COUNTED, LEFT, *(() if domain.has_candidates else names)):
                if value := _fact(name, use):
                    self.rates[name][value] += 1
                    self.rates_at[_place(use), name][value] += 1
                    people[name, value].add(use.moment.dialog.person)
        few = [name for name in names if len(self.rates[name]) <= _FEW_VALUES]
        listed = {
            f"{ITEM}.{each}" for each in domain.kb.columns if each not in domain.result_columns
        }
        for (name, value), own in people.items():
            if len(own) < least and "." in name and name not in listed:
                del self.rates[name][value]  # a condition would store it
        self.categorical = [name for name in few if self.rates[name]]

    def is_flag(self, name: str) -> bool:
        """Whether it is a yes or a no, which people put in words of their own."""
        return name in self.categorical and self.rates[name].keys() <= {"true", "false"}

    def learn(self, template: Template, uses: Sequence[Use]) -> Condition:
        condition: dict[str, Sequence[str]] = dict(self.about_calls(template, uses))
        condition |= self._about_results(template, uses, is_after_call=AFTER in condition)
        if template.items == 1 and _constant(WHICH_ITEM, uses, share=0.85):
            condition[WHICH_ITEM] = [FOCUSED]
        for name in self.categorical if template.items < 2 else ():
            column = name.removeprefix(f"{ITEM}.")
            if (
                name.startswith(f"{ITEM}.")
                and column not in template.item_columns
                and (value := _constant(name, uses, share=1)) in self.rates[name]
            ):
                is_rare = self.rates[name][value] <= _COMMON * self.rates[name].total()
                if self._is_about(column, template, uses) or (
                    is_rare and self._is_no_accident(name, value, uses)
                ):
                    condition[name] = [value]
        return condition

    def for_profiles(self, uses_of: Sequence[Sequence[Use]]) -> list[Condition]:
        """For the wordings of one reply: the attribute whose values they divide among them."""
        for name in (name for name in self.categorical if name.startswith("profile.")):
            values = [
                {_fact(name, use) for use in uses} & self.rates[name].keys() for uses in uses_of
            ]
            is_divided = all(values) and sum(map(len, values)) == len(set().union(*values))
            if is_divided and len(uses_of) > 1 and min(map(len, uses_of)) >= 3:
                rest = set(self.rates[name]).difference(
                    *values
                )  # no wording shows them, so any may do
                return [{name: sorted(own | rest)} for own in values]
        return [{} for _ in uses_of]

    def about_calls(
        self, template: Template, uses: Sequence[Use]
    ) -> Iterator[tuple[str, list[str]]]:
        """ "Booked" needs a booking that succeeded, and whose status is what it was in the logs."""
        told = [use for use in uses if use.moment.state.last_call not in ("", LOOK_UP)]
        tools = _usual(AFTER, told)
        if len(told) >= NEARLY_ALWAYS * len(uses):
            yield AFTER, tools
            yield OUTCOME, _outcomes(OUTCOME, told)
        elif (
            len(tools) == 1
            and sum(bool(_fact(tools[0], use)) for use in uses) >= NEARLY_ALWAYS * len(uses)
            and len(told) * 2 > len(uses)
        ):
            yield tools[0], _outcomes(tools[0], uses)
        else:
            return
        tool = self.domain.tools[tools[0]]
        spoken = {each.name for each in template.placeholders}
        for name in self.categorical if len(tools) == 1 else ():
            owner, _, field = name.partition(".")
            constant, rates = _constant(name, uses, share=0.9), self.rates[name]  # people slip
            values = [constant] if constant else _usual(name, uses)
            is_echo = any(each.name == field for each in tool.parameters)
            if (
                owner != tool.name
                or is_echo
                or name in spoken
                or "" in values
                or rates.keys().isdisjoint(values)
                or any(map(as_quantity, rates))
            ):
                continue
            is_status = tool.commits and rates.total() >= 5 * len(rates)
            if is_status or (len(values) == 1 and self._is_no_accident(name, values[0], uses)):
                yield name, [each for each in values if each in rates]

    def _about_results(
        self, template: Template, uses: Sequence[Use], *, is_after_call: bool
    ) -> Condition:
        """ "I found nothing" needs no results, and "That is all" none that are left."""
        count, is_about_none = _constant(COUNTED, uses), not template.items
        is_spoken = any(each.source == COUNT for each in template.placeholders)
        is_denial = count == NONE and is_about_none and uses[0].moment.state.last_call
        is_telling = (count == NONE or is_after_call) and self._makes_a_difference(
            COUNTED, count, uses
        )
        if count and (is_spoken or is_denial or is_telling):
            return {COUNTED: [count]}
        is_last = is_about_none and _constant(LEFT, uses) == NONE
        return {LEFT: [NONE]} if is_last and self._makes_a_difference(LEFT, NONE, uses) else {}

    def _makes_a_difference(self, name: str, value: str, uses: Sequence[Use]) -> bool:
        """At the same point of a dialog the fact is often otherwise, and then this isn't said."""
        places = {_place(use) for use in uses}
        rates = sum((self.rates_at[place, name] for place in places), Counter[str]())
        dialogs = len({use.moment.dialog for use in uses})
        return bool((rates[value] / max(rates.total(), 1)) ** dialogs < _BY_CHANCE < rates[value])

    def _is_about(self, column: str, template: Template, uses: Sequence[Use]) -> bool:
        """The acts name the column; or it has two values, and the reply or question names it."""
        if all(any(column in slots for slots in use.turn.acts.values()) for use in uses):
            return True
        words = {word for word in name_words(column) if len(word) > 3}
        questions = (use.moment.dialog.turns[use.moment.at - 1].text for use in uses)
        is_named = not words.isdisjoint(split(" ".join(template.parts))) or all(
            not words.isdisjoint(split(each)) for each in questions
        )
        return is_named and len(self.rates[f"{ITEM}.{column}"]) == 2 and len(uses) > 1

    def _is_no_accident(self, name: str, value: str, uses: Sequence[Use]) -> bool:
        rates, dialogs = self.rates[name], len({use.moment.dialog for use in uses})
        return bool((rates[value] / max(rates.total(), 1)) ** dialogs < _BY_CHANCE)


def _place(use: Use) -> str:
    """What the system had done last."""
    return use.moment.state.last_call or use.follows


def _fact(name: str, use: Use) -> str:
    state = use.moment.state
    value = state.fact(name, use.gapped.item)
    # A log may leave out the results of a look-up that the user corrected at once.
    is_unrecorded = value == NONE and state.results == 0 and not state.calls and state.can_match()
    return "" if is_unrecorded and name in (COUNTED, LEFT) else value


def _constant(name: str, uses: Sequence[Use], share: float = NEARLY_ALWAYS) -> str:
    value, count = Counter(_fact(name, use) for use in uses).most_common(1)[0]
    return value if count >= share * len(uses) else ""


def _outcomes(name: str, uses: Sequence[Use]) -> list[str]:
    """A reply that mostly follows a success may claim one, so it is kept to those."""
    succeeded = sum(_fact(name, use) == SUCCEEDED for use in uses)
    return [SUCCEEDED] if succeeded * 2 > len(uses) else _usual(name, uses)


def _usual(name: str, uses: Sequence[Use]) -> list[str]:
    counts = Counter(_fact(name, use) for use in uses)
    return sorted(value for value, count in counts.items() if count > 1 or len(uses) < 20)
