"""The items' columns: the knowledge base's, and the other fields that results bring."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from parlai_pmem.dialogs.events import Dialog, Fields, Say, UserTurn
from parlai_pmem.dialogs.knowledge_base import KnowledgeBase, name_key
from parlai_pmem.text.tokens import has_letters, phrase
from parlai_pmem.values.dates import Calendar
from parlai_pmem.values.dialog_values import cell_text
from parlai_pmem.values.gazetteer import NAME
from parlai_pmem.values.quantities import ANY_DAY, find_quantities, normal

MAX_COLUMNS = 100  # the commonest fields of the results
_SAMPLE = 300  # results, which tell how items are named


def result_objects(kb: KnowledgeBase, dialogs: Sequence[Dialog]) -> list[Fields]:
    """Without a knowledge base, a bare name is one too."""
    items = (item for dialog in dialogs for result in dialog.results for item in result.items)
    return [
        {kb.columns[NAME]: item} if isinstance(item, str) else item
        for item in items
        if not (isinstance(item, str) and kb.rows)
    ]


def with_result_columns(
    kb: KnowledgeBase, dialogs: Sequence[Dialog]
) -> tuple[KnowledgeBase, list[str]]:
    """The knowledge base with a column for each field, and the names of those that it gained."""
    counts = Counter(name for item in result_objects(kb, dialogs) for name in item)
    fields = {name_key(name): name for name, _ in counts.most_common(MAX_COLUMNS)[::-1]}
    added = sorted(name for key, name in fields.items() if key not in map(name_key, kb.columns))
    if kb.rows or not fields:
        return kb.select([*kb.columns, *added], added) if added else kb, added
    name = _naming_field(dialogs, sorted(fields.values()))
    columns = [name, *sorted(set(fields.values()) - {name})]
    return KnowledgeBase(columns), columns


def sample_of_results(kb: KnowledgeBase, dialogs: Sequence[Dialog]) -> KnowledgeBase:
    """The items that training knows, to tell what each column is like. It is never stored."""
    rows = {
        tuple(
            map(
                {name_key(k): cell_text(v) for k, v in item.items()}.get,
                map(name_key, kb.columns),
                [""] * len(kb.columns),
            )
        )
        for item in result_objects(kb, dialogs)
    }
    if kb.rows:
        added = [c for c in range(len(kb.columns)) if not any(row[c] for row in kb.rows[:1000])]
        rows = rows if added else set()
    return KnowledgeBase(kb.columns, [*sorted(rows), *kb.rows]) if rows else kb


def _naming_field(dialogs: Sequence[Dialog], fields: Sequence[str]) -> str:
    """The one by which replies most often single out one of several results."""
    votes: Counter[str] = Counter()
    pairs = (pair for dialog in dialogs for pair in pairwise(dialog.turns))
    told = [
        (turn.result.items, reply.text)
        for turn, reply in pairs
        if not isinstance(turn, UserTurn) and turn.result and isinstance(reply, Say)
    ]
    for items, text in told[:_SAMPLE]:
        words = f" {phrase(text)} "
        quantities = {each.value for each in find_quantities(text, ANY_DAY, Calendar())}
        for field in fields:
            cells = [cell_text(item.get(field)) for item in items if isinstance(item, Mapping)]
            said = [
                c for c in cells if c and (f" {phrase(c)} " in words or normal(c) in quantities)
            ]
            if said:
                is_name = has_letters(said[0]) and not said[0][0].isdigit()
                distinctness = len(set(cells)) / len(cells) if cells[1:] else 0.5
                votes[field] += round(
                    distinctness * (100 if is_name else 75 if ":" in said[0] else 50)
                )
    return max(fields, key=lambda field: (votes[field], "name" in field.lower()))
