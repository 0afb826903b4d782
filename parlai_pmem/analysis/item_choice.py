"""Why a ranker took one item and not the expected one: the part of each column and profile value.

The two items trade cells, one column after another. A trade turns that column's part of the lead
around, so the part is half of the change. What no trade moves is due to the items' places in the
dialog. A profile value's part is what the lead loses without it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from parlai_pmem.analysis.probes import watching
from parlai_pmem.analysis.questions import Question, ask
from parlai_pmem.assistant.ranker import Ranker
from parlai_pmem.ranking.inputs.batch import Batch
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.replies.templates import Action
from parlai_pmem.tracking.state import IN_FOCUS, NAMED_BY_USER, OFFERED, RETURNED, DialogState

_TELLING = 0.1  # of the lead, for a profile value to be said to have decided
_FLAGS = {OFFERED: "offered before", NAMED_BY_USER: "named by the user", IN_FOCUS: "named last"}


class Column(NamedTuple):
    name: str
    cells: tuple[str, str]  # of the given item, and of the expected one
    unknown: tuple[bool, bool]  # whether training never had that cell's value
    wanted: str  # by the user
    lead: float | None = None


class ProfileValue(NamedTuple):
    attribute: str
    value: str
    lead: float


class ItemChoice(NamedTuple):
    columns: list[Column]
    places: tuple[str, str]  # in the dialog
    lead: float | None = None  # None if the network didn't weigh the two by their cells
    profile: Sequence[ProfileValue] = ()

    @property
    def lead_of_places(self) -> float:
        return (self.lead or 0) - sum(each.lead or 0 for each in self.columns)

    @property
    def deciding_column(self) -> Column | None:
        best = max(self.columns, key=lambda each: each.lead or 0)
        return best if (best.lead or 0) > max(self.lead_of_places, 0) else None

    @property
    def deciding_value(self) -> ProfileValue | None:
        best = max(self.profile, key=lambda each: each.lead, default=None)
        return best if best and best.lead > _TELLING * abs(self.lead or 0) else None


@torch.inference_mode()
def compare_items(
    ranker: Ranker, question: Question, given: Action, items: tuple[int, int]
) -> ItemChoice:
    """`items` are the given one and the expected one. Both are scored in the given template."""
    state = question.transcript.state
    places = _place(items[0], state), _place(items[1], state)
    choice = ItemChoice(_columns(ranker, state, items), places)
    if not ranker.domain.grounded:
        return choice
    with watching({"network": ranker.network}) as calls:
        candidates = ask(ranker, [question]).candidates
    batch, tables, knowledge = calls["network"][-1].inputs
    known = batch.items[0, :, 0].tolist()
    if not set(items) <= set(known):
        return choice
    pair = list(map(known.index, items))
    factor = tables.factors[candidates.numbers[given.template], 0]

    def lead_in(edited: Batch) -> float:
        scores = ranker.network(edited, tables, knowledge).choices[0, factor, 1:]
        return float(scores[pair[0]] - scores[pair[1]])

    lead = before = lead_in(batch)
    traded, columns = batch, []
    for number, column in enumerate(choice.columns):
        after = before
        if column.cells[0] != column.cells[1]:
            after = lead_in(traded := _trade(traded, ranker.policy.schema, number, pair))
        columns.append(column._replace(lead=(before - after) / 2))
        before = after
    featurizer = ranker.policy.featurizer
    values = zip(featurizer.attributes, featurizer.profile(question.dialog.profile), strict=True)
    profile = [
        ProfileValue(attribute, value, lead - lead_in(_without_attribute(batch, number)))
        for number, (attribute, value) in enumerate(values)
        if value
    ]
    return ItemChoice(columns, places, lead, profile)


def _columns(ranker: Ranker, state: DialogState, items: tuple[int, int]) -> list[Column]:
    def is_unknown(column: int, cell: str) -> bool:
        is_embedded = ranker.domain.grounded and column in ranker.policy.schema.categorical
        return bool(is_embedded and cell and not ranker.policy.featurizer.category(column, cell))

    cells = zip(ranker.domain.kb.columns, *map(state.values.row, items), strict=True)
    return [
        Column(
            name,
            (one, other),
            (is_unknown(at, one), is_unknown(at, other)),
            ", ".join(state.believed(at)),
        )
        for at, (name, one, other) in enumerate(cells)
    ]


def _place(item: int, state: DialogState) -> str:
    flags = state.items.get(item, 0)
    result = f"result {list(state.items).index(item) + 1}" if flags & RETURNED else "not a result"
    return ", ".join([result, *(words for flag, words in _FLAGS.items() if flags & flag)])


def _trade(batch: Batch, schema: Schema, column: int, pair: list[int]) -> Batch:
    """The batch has one turn, so a row of `cells` is an item."""
    cells, categories, numbers = (t.clone() for t in (batch.cells, batch.categories, batch.numbers))
    for table, columns in (
        (cells, list(range(cells.shape[1]))),
        (categories, [None, *schema.categorical]),
        (numbers[0], [each[0] for each in schema.numeric]),
    ):
        if column in columns:
            at = columns.index(column)
            table[pair, at] = table[pair[::-1], at]
    return batch._replace(cells=cells, categories=categories, numbers=numbers)


def _without_attribute(batch: Batch, attribute: int) -> Batch:
    profile, keys = batch.profile.clone(), batch.profile_keys.clone()
    profile[0, attribute], keys[0, attribute] = 0, 0
    return batch._replace(profile=profile, profile_keys=keys)
