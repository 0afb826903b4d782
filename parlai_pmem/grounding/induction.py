"""Learns the templates of the training responses.

Responses that differ only in their values share a skeleton. Each gap in a skeleton then takes the
roles that explain what stood in it: a column of the item that the response is about, or a value
that the dialog had brought up. What no role explains is plain text, like "one" in "this one".
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from parlai_pmem.dialogs.events import SYSTEM, Dialog, is_look_up
from parlai_pmem.grounding.templates import STYLES, Hole, Response, Template
from parlai_pmem.grounding.values import NAME, Mention, Values

CONSTANT_AFTER = 5  # a gap that held one value this often, and no other, is plain text

Role = tuple[int, bool]  # a Hole without its style


class Use(NamedTuple):
    """A response, and which of its values its dialog could account for."""

    text: str
    mentions: tuple[Mention, ...]
    said: frozenset[int] = frozenset()  # keys that a turn or the profile had stated
    in_focus: frozenset[int] = frozenset()  # keys of the item that was named last
    known: frozenset[int] = frozenset()  # items that had been named or returned
    borne_out: frozenset[int] = frozenset()  # keys of the next item to be returned or named


@dataclass
class Induced:
    responses: dict[str, Response] = field(default_factory=dict)  # by their text
    focus_slots: set[int] = field(default_factory=set)  # spoken of the item in focus, unnamed


def induce(dialogs: Iterable[Dialog], values: Values, anchors: Collection[int]) -> Induced:
    """`anchors` are the columns whose values tell which item is meant."""
    skeletons: dict[tuple[str, ...], Counter[Use]] = defaultdict(Counter)
    for use, count in Counter(_collect_uses(dialogs, values, anchors)).items():
        skeletons[_parts(use.text, use.mentions)][use] = count
    induced = Induced()
    for uses in skeletons.values():
        _Skeleton(uses, values, anchors).induce(induced)
    return induced


def guess(
    text: str, mentions: Sequence[Mention], values: Values, anchors: Collection[int]
) -> Response:
    """The likeliest reading of a response that is like none in training."""
    mentions = [mention for mention in mentions if mention.keys[0] < len(values)]
    item = 0 if is_look_up(text) else _main_item(mentions, values, anchors)
    filled = []
    for mention in mentions:
        own = [key for key in mention.keys if item and values.has(item, key)]
        key = (own or mention.keys)[0]
        styles = _styles(text, mention, key, item if own else 0, values)
        filled.append((mention, Hole(values.slot_of[key], bool(own), *styles[:1]), key))
    return _response(text, filled, item, anchors)


def next_items(dialog: Dialog, values: Values, item_in: Callable[[str], int]) -> list[int]:
    """For each turn, the first item that the system finds or names from there on.

    Where a town could be an origin or a destination, that item shows which was meant.
    """
    items = [0]
    for turn in reversed(dialog.turns):
        item = item_in(turn.text) if turn.speaker == SYSTEM else 0
        if turn.results and (row := values.kb.find(turn.results[0])) is not None:
            item = row + 1
        items.append(item or items[-1])
    return items[:0:-1]


def _collect_uses(
    dialogs: Iterable[Dialog], values: Values, anchors: Collection[int]
) -> Iterator[Use]:
    @cache
    def read(text: str) -> tuple[tuple[Mention, ...], frozenset[int], frozenset[int], int]:
        mentions = tuple(values.find(text)[1])
        keys = frozenset(key for mention in mentions for key in mention.keys)
        items = frozenset(_anchored_items(mentions, values, anchors))
        return mentions, keys, items, _main_item(mentions, values, anchors)

    @cache
    def items_named(names: tuple[str, ...]) -> set[int]:
        return {row + 1 for row in map(values.kb.find, names) if row is not None}

    for dialog in dialogs:
        said = {key for value in dialog.profile.values() for key in read(value)[1]}
        known = set(items_named(dialog.known))
        focus: list[int] = []
        coming = next_items(dialog, values, lambda text: read(text)[3])
        for turn, item in zip(dialog.turns, coming, strict=True):
            mentions, keys, items, main = read(turn.text)
            if turn.speaker == SYSTEM:
                in_focus = keys.intersection(focus)
                borne_out = keys and keys.intersection(values.cells[item].tolist())
                yield Use(turn.text, mentions, keys & said, in_focus, items & known, borne_out)
            if main:
                known.add(main)
                focus = values.cells[main].tolist()
            # What the system says of an item is the item's, not a value for later holes.
            said |= {main} if main and turn.speaker == SYSTEM and not turn.is_look_up else keys
            known |= items_named(turn.results)


class _Skeleton:
    def __init__(self, uses: Counter[Use], values: Values, anchors: Collection[int]) -> None:
        self.uses, self.values, self.anchors = uses, values, anchors
        self.gaps = [at for at in range(len(next(iter(uses)).mentions)) if not self._is_text(at)]
        self.items = {
            use: _main_item([use.mentions[at] for at in self.gaps], values, anchors, use.known)
            for use in uses
        }

    def induce(self, induced: Induced) -> None:
        holes = {at: self._choose_holes(at, induced.focus_slots) for at in self.gaps}
        for use in self.uses:
            filled = [(use.mentions[at], *holes[at][use]) for at in self.gaps if use in holes[at]]
            stray = [use.mentions[at] for at in self.gaps if use not in holes[at]]
            # Refilled, a value that nothing explains would be said of items that lack it.
            if any(hole.of_item for _, hole, _ in filled) and any(
                self.values.slot_of[key] in self.anchors for each in stray for key in each.keys
            ):
                filled = []
            response = _response(use.text, filled, self.items[use], self.anchors)
            induced.responses.setdefault(use.text, response)

    def _is_text(self, at: int) -> bool:
        if self._varies(at):
            return False
        total = self.uses.total()
        slots = [self.values.slot_of[key] for key in next(iter(self.uses)).mentions[at].keys]
        if any(slot in self.anchors for slot in slots):
            # It may be a real item that the dialogs happen to ask about again and again.
            known = sum(count for use, count in self.uses.items() if use.known)
            is_alone = not any(map(self._varies, range(len(next(iter(self.uses)).mentions))))
            return total >= CONSTANT_AFTER and not (is_alone and known * 2 >= total)
        return total >= CONSTANT_AFTER or all(len(self.values.keys_in[s]) <= 2 for s in slots)

    def _varies(self, at: int) -> bool:
        return len({use.mentions[at].keys for use in self.uses}) > 1

    def _choose_holes(self, at: int, focus_slots: set[int]) -> dict[Use, tuple[Hole, int]]:
        """Greedily: the role that explains the most takes all the uses that it can fill."""
        holes: dict[Use, tuple[Hole, int]] = {}
        while left := [use for use in self.uses if use not in holes]:
            explained: Counter[Role] = Counter()
            in_slot: Counter[int] = Counter()
            borne_out: Counter[int] = Counter()
            for use in left:
                for key in use.mentions[at].keys:
                    slot, count = self.values.slot_of[key], self.uses[use]
                    in_slot[slot] += count
                    borne_out[slot] += count * (key in use.borne_out)
                    explained[slot, True] += count * self._is_items(use, key)
                    explained[slot, False] += count * (key in use.said or key in use.in_focus)
            roles = [role for role, count in explained.items() if count * 2 > in_slot[role[0]]]
            if not roles:
                break
            total = sum(self.uses[use] for use in left)
            # What is nearly always the item's own value is said of the item, whoever said it first.
            roles = [r for r in roles if r[1] and explained[r] >= 0.8 * total] or roles
            slot, of_item = max(
                roles, key=lambda r: (explained[r] + borne_out[r[0]] / 2, r[1], -r[0])
            )
            keys = {use: self.values.key_among(use.mentions[at].keys, slot) for use in left}
            keys = {
                use: key
                for use, key in keys.items()
                if key and (not of_item or self.values.has(self.items[use], key))
            }
            if not of_item and any(key in use.in_focus - use.said for use, key in keys.items()):
                focus_slots.add(slot)
            holes |= self._style(at, keys, slot, of_item)
        return holes

    def _is_items(self, use: Use, key: int) -> bool:
        item = self.items[use] * (not is_look_up(use.text))  # its arguments are to find items by
        is_named = any(item in use.mentions[at].keys for at in self.gaps)
        is_meant = is_named or item in use.known or key not in use.said
        return bool(item and is_meant and self.values.has(item, key))

    def _style(
        self, at: int, keys: dict[Use, int], slot: int, of_item: bool
    ) -> dict[Use, tuple[Hole, int]]:
        """Several styles may spell one value. Each use takes the one that suits the most."""
        fitting = {
            use: _styles(use.text, use.mentions[at], key, self.items[use] * of_item, self.values)
            for use, key in keys.items()
        }
        votes = Counter(style for styles in fitting.values() for style in styles)
        return {
            use: (Hole(slot, of_item, max(styles or STYLES, key=votes.__getitem__)), keys[use])
            for use, styles in fitting.items()
        }


def _styles(text: str, mention: Mention, key: int, item: int, values: Values) -> list[str]:
    spelling = values.kb.rows[item - 1][values.slot_of[key]] if item else values.spellings[key]
    spoken = text[mention.start : mention.end]
    return [name for name, style in STYLES.items() if style(spelling) == spoken]


def _response(
    text: str, filled: Sequence[tuple[Mention, Hole, int]], item: int, anchors: Collection[int]
) -> Response:
    holes = tuple(hole for _, hole, _ in filled)
    has_item = any(hole.of_item for hole in holes)
    # A second item's phone number, in a free hole, could end up beside the wrong name.
    if has_item and any(h.slot in anchors and h.slot != NAME and not h.of_item for h in holes):
        return Response(Template((text,)))
    template = Template(_parts(text, [mention for mention, _, _ in filled]), holes)
    keys = tuple(key for _, hole, key in filled if not hole.of_item)
    return Response(template, item if has_item else 0, keys)


def _parts(text: str, mentions: Sequence[Mention]) -> tuple[str, ...]:
    starts = [0, *(mention.end for mention in mentions)]
    ends = [*(mention.start for mention in mentions), len(text)]
    return tuple(text[start:end] for start, end in zip(starts, ends, strict=True))


def _anchored_items(
    mentions: Sequence[Mention], values: Values, anchors: Collection[int]
) -> list[int]:
    keys = [key for mention in mentions for key in mention.keys if values.slot_of[key] in anchors]
    return [item for key in keys for item in values.holders(key)]


def _main_item(
    mentions: Sequence[Mention],
    values: Values,
    anchors: Collection[int],
    known: Collection[int] = (),
) -> int:
    """The item that a text is about: named if any is, then with the most values, then the last."""

    def evidence(item: int) -> tuple[bool, int, bool]:
        return (
            any(item in mention.keys for mention in mentions),
            sum(any(values.has(item, key) for key in mention.keys) for mention in mentions),
            item in known,
        )

    items = _anchored_items(mentions, values, anchors)
    return max(reversed(items), key=evidence) if len(set(items)) > 1 else (items or [0])[0]
