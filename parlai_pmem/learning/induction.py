"""Delexicalizes the logged replies: works out each one's template.

Replies that differ only in their gaps share a skeleton. Each gap of a skeleton then takes the
source that explains what stood in it. What no source explains is plain text if it is always the
same, like "one" in "this one", and unsourced if it varies, like a total that no tool returned.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from parlai_pmem.dialogs.events import Dialog, Say
from parlai_pmem.replies.styles import AS_SAID, SPOKEN_STYLES, styles_between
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
from parlai_pmem.text.tokens import has_digits, phrase
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.gaps import Gap, Gapped, find_gaps, parts_around
from parlai_pmem.tracking.replay import Moment, Reader, replay
from parlai_pmem.values.quantities import normal

CONSTANT_AFTER = 5  # a gap that held one value this often, and no other, is plain text
_FEW_VARIANTS = 3
_PRECEDENCE = (STATED, COUNT, RESULT, ARGUMENT, ITEM)  # where all else is equal, the later wins
_UNSOURCED = Placeholder(UNSOURCED)


@dataclass(eq=False)
class Use:
    """A logged reply."""

    moment: Moment
    turn: Say
    gapped: Gapped
    said: frozenset[int]  # those of its gaps' keys that had been stated
    in_focus: frozenset[int]  # and those that the item in focus has
    template: Template = field(default_factory=lambda: Template(("",)))
    filled: dict[int, Placeholder] = field(default_factory=dict)  # by the gap's number
    follows: str = ""  # the acts or the template of the reply before it
    is_doubtful: bool = False  # a value has two sources, or none

    def spoken(self, at: int) -> str:
        gap = self.gapped.gaps[at]
        return self.turn.text[gap.start : gap.end]

    def explains(self, placeholder: Placeholder, at: int) -> bool:
        option = self.gapped.gaps[at].options.get(placeholder)
        if option and placeholder.source == STATED:
            return option.key in self.said or option.key in self.in_focus
        return bool(option and option.is_sourced)

    def is_named_by_acts(self, placeholder: Placeholder) -> bool:
        return any(placeholder.short_name in slots for slots in self.turn.acts.values())


def induce(dialogs: Iterable[Dialog], domain: Domain) -> list[Use]:
    uses = [each for each in collect(dialogs, domain) if isinstance(each, Use)]
    # Free wording has few replies to a skeleton, so all those of one act get a say too.
    by_act: Counter[tuple[str, Placeholder]] = Counter(
        (act, each)
        for use in uses
        for act in use.turn.acts
        for each in {
            p for at, gap in enumerate(use.gapped.gaps) for p in gap.options if use.explains(p, at)
        }
    )
    skeletons: dict[tuple[str, ...], list[Use]] = defaultdict(list)
    for use in uses:
        skeletons[parts_around(use.turn.text, use.gapped.gaps)].append(use)
    for alike in skeletons.values():
        _Skeleton(alike, domain, by_act).induce()
    for before, use in pairwise(uses):
        if before.moment.dialog is use.moment.dialog:
            use.follows = " ".join(before.turn.acts or before.template.parts)
    return uses


def collect(dialogs: Iterable[Dialog], domain: Domain) -> Iterator[Use | Moment]:
    """Each reply with its gaps, among the other events."""
    reader = Reader(domain)
    alone = cache(lambda text: find_gaps(text, reader.delexicalizer.blank))
    keys_in = cache(lambda text: [k for each in domain.gazetteer.find(text)[1] for k in each.keys])
    for dialog in dialogs:
        said = {key for value in dialog.profile.values() for key in keys_in(value)}
        for moment in replay(reader, dialog):
            turn, state = moment.turn, moment.state
            if moment.heard:
                said.update(key for each in moment.heard.findings for key in each.keys)
            if not (isinstance(turn, Say) and turn.is_learnt):
                yield moment
            else:
                gapped = alone(turn.text) if domain.has_candidates else find_gaps(turn.text, state)
                keys = frozenset(key for gap in gapped.gaps for key in gap.keys)
                in_focus = keys and keys.intersection(state.values.cells(state.focus))
                yield Use(moment, turn, gapped, keys & said, in_focus)
                # What the system says of an item is the item's, not a value for later replies.
                said.update(keys if not gapped.is_anchored else state.values.cells(gapped.item)[:1])


class _Skeleton:
    def __init__(
        self, uses: Sequence[Use], domain: Domain, by_act: Counter[tuple[str, Placeholder]]
    ) -> None:
        self.uses, self.domain, self.by_act = uses, domain, by_act

    def induce(self) -> None:
        gaps = range(len(self.uses[0].gapped.gaps))
        open_gaps = [at for at in gaps if not self._is_text(at)]
        for at in open_gaps:
            self._choose_sources(at)
        for at in open_gaps:
            if left := [use for use in self.uses if at not in use.filled]:
                self._mark_unsourced(at, left)
        for use in self.uses:
            filled = sorted(use.filled)
            places = sorted({use.filled[at].place for at in filled})
            if places[-1:] > [0] and [p for p in places if p] != list(
                range(1, len(use.gapped.items) + 1)
            ):
                use.filled = dict.fromkeys(filled, _UNSOURCED)  # a list with an item left as text
            parts = parts_around(use.turn.text, (use.gapped.gaps[at] for at in filled))
            use.template = Template(parts, tuple(use.filled[at] for at in filled))

    def _variants(self, at: int, uses: Iterable[Use] = ()) -> Counter[str]:
        return Counter(phrase(use.spoken(at)) for use in uses or self.uses)

    def _is_text(self, at: int) -> bool:
        if len(self._variants(at)) > 1:
            return False
        first, gazetteer = self.uses[0], self.domain.gazetteer
        if normal(first.spoken(at)) in ("true", "false"):
            return True
        sources = [
            p
            for p in first.gapped.gaps[at].options
            if all(use.explains(p, at) for use in self.uses)
        ]
        if any(map(first.is_named_by_acts, sources)):
            return False
        if has_digits(first.spoken(at)) and any(each.source != STATED for each in sources):
            return False  # it may be the one figure that the logs happen to have
        slots = [first.moment.state.values.slot_of(key) for key in first.gapped.gaps[at].keys]
        if any(slot in self.domain.anchors for slot in slots):
            # It may be a real item that the dialogs happen to ask about again and again.
            known = sum(use.gapped.item in use.moment.state.items for use in self.uses)
            is_alone = all(
                len(self._variants(other)) == 1 for other in range(len(first.gapped.gaps))
            )
            return len(self.uses) >= CONSTANT_AFTER and not (
                is_alone and known * 2 >= len(self.uses)
            )
        if first.turn.acts and not has_digits(first.spoken(at)) and len(self.uses) == 1:
            first.is_doubtful |= bool(sources) or phrase(first.spoken(at)) != "one"
            return True
        is_binary = slots and all(slot >= 0 and len(gazetteer.keys_in[slot]) <= 2 for slot in slots)
        return len(self.uses) >= CONSTANT_AFTER or bool(
            is_binary and not any(p.source != STATED and p.source != ITEM for p in sources)
        )

    def _choose_sources(self, at: int) -> None:
        """Greedily: the source that explains the most takes all the uses that it can fill."""
        while left := [use for use in self.uses if at not in use.filled]:
            fitting = Counter(each for use in left for each in use.gapped.gaps[at].options)
            explained = Counter(
                each
                for use in left
                for each in use.gapped.gaps[at].options
                if use.explains(each, at)
            )
            sources = [each for each, count in explained.items() if count * 2 > fitting[each]]
            if len(left) < len(
                self.uses
            ):  # a few of many that match something else do so by chance
                sources = [
                    each
                    for each in sources
                    if explained[each] * 2 > len(left) and explained[each] > 2
                ]
            elif len(left) >= CONSTANT_AFTER:
                sources = [p for p in sources if explained[p] * 4 > len(left) or p.source == STATED]
            if not sources:
                return
            # What is nearly always the item's own value is said of the item, whoever said it first.
            of_item = [p for p in sources if p.source == ITEM and explained[p] >= 0.8 * len(left)]
            if of_item and left[0].gapped.is_anchored:
                sources = [each for each in sources if each.source != STATED]
            best = max(sources, key=lambda each: self._merit(each, explained[each], left[0], at))
            taking = [use for use in left if best in use.gapped.gaps[at].options]
            for use, style in zip(taking, self._styles(best, at, taking), strict=True):
                use.filled[at] = best._replace(style=style)
                rivals = {
                    p.label.rpartition(".")[2]
                    for p in use.gapped.gaps[at].options
                    if use.explains(p, at) and use.is_named_by_acts(p)
                }
                use.is_doubtful |= len(rivals) > 1 or not use.is_named_by_acts(best)

    def _merit(
        self, placeholder: Placeholder, explained: int, use: Use, at: int
    ) -> tuple[int, ...]:
        by_act = sum(self.by_act[act, placeholder] for act in use.turn.acts)
        # A question before a call shows the call's arguments, whether or not they are an item's.
        precedence = _PRECEDENCE.index(placeholder.source)
        if (
            placeholder.source == ITEM
            and not use.gapped.is_anchored
            and use.explains(Placeholder(STATED, placeholder.name), at)
        ):
            precedence = (
                -1
                if use.gapped.gaps[at].options[Placeholder(STATED, placeholder.name)].key
                in use.said
                else precedence
            )
        column = -self.domain.slot_numbers.get(placeholder.name, 0)
        # Where a refund always equalled the total, it is still the latest call's to tell.
        call = use.moment.state.calls.get(placeholder.name.partition(".")[0])
        recency = call.time if call and placeholder.source == RESULT else 0
        return explained, use.is_named_by_acts(placeholder), by_act, precedence, recency, column

    def _styles(self, placeholder: Placeholder, at: int, uses: Sequence[Use]) -> list[str]:
        """Several styles may spell one value. Each use takes the one that suits the most."""
        fitting = [self._fitting_styles(placeholder, at, use) for use in uses]
        votes = Counter(style for styles in fitting for style in styles)
        quantity = uses[0].gapped.gaps[at].quantity
        usual = SPOKEN_STYLES.get(quantity.kind, "") if quantity else ""
        if usual:  # a date or a time keeps one style, or each day of the week would be a reply
            style = max(votes, key=votes.__getitem__, default=usual)
            return [style if votes[style] * 2 > len(uses) >= CONSTANT_AFTER else usual] * len(uses)
        best = max(votes, key=votes.__getitem__, default="")
        if (
            votes[best] >= 0.9 * len(uses)
            and placeholder.source != STATED
            and not self.domain.has_candidates
        ):
            return [best] * len(uses)
        return [max(styles or (best,), key=votes.__getitem__) for styles in fitting]

    def _fitting_styles(self, placeholder: Placeholder, at: int, use: Use) -> tuple[str, ...]:
        styles = styles_between(use.gapped.gaps[at].options[placeholder].value, use.spoken(at))
        belief = use.moment.state.beliefs.get(self.domain.slot_numbers.get(placeholder.name, -1))
        is_echo = (
            placeholder.source == ARGUMENT
            and belief
            and phrase(belief.said) == phrase(use.spoken(at))
        )
        return (*styles, AS_SAID) if is_echo and len(self.uses) >= CONSTANT_AFTER else styles

    def _mark_unsourced(self, at: int, left: Sequence[Use]) -> None:
        """A figure or a name that varies isn't the reply's own wording."""
        variants = self._variants(at, left)
        is_explained_elsewhere = len(left) * 2 <= len(self.uses)
        for use in left:
            gap, state = use.gapped.gaps[at], use.moment.state
            use.is_doubtful = True
            if self.domain.has_candidates:
                continue
            if is_explained_elsewhere:  # an old price, or an argument that we had misunderstood
                use.filled[at] = _UNSOURCED
                continue
            has_data = bool(use.filled or state.calls or state.results is not None)
            is_fixed = len(variants) <= _FEW_VARIANTS and min(variants.values()) >= CONSTANT_AFTER
            if _is_datum(gap, use, self.domain):
                if (has_data and not is_fixed) or len(variants) > _FEW_VARIANTS:
                    use.filled[at] = _UNSOURCED
            elif has_data and len(variants) > _FEW_VARIANTS:
                use.filled[at] = _UNSOURCED


def _is_datum(gap: Gap, use: Use, domain: Domain) -> bool:
    """A figure, a date, or what belongs to one item."""
    slots = map(use.moment.state.values.slot_of, gap.keys)
    is_dated = gap.quantity and gap.quantity.kind in SPOKEN_STYLES
    return (
        bool(is_dated)
        or has_digits(use.turn.text[gap.start : gap.end])
        or any(slot in domain.anchors for slot in slots)
    )
