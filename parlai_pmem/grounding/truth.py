"""Finds the templates that would say something false of an item."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.grounding.templates import Hole, Template
from parlai_pmem.grounding.values import NAME, Values

_CURRENT_TEMPLATES = 200  # the commonest, which others are checked against
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


def unsafe_to_refill(uses: Counter[Template]) -> set[Template]:
    """Those whose plain text has a figure that belongs to one item."""
    return _with_old_figures(uses) | _with_derived_figures(uses)


def is_outdated(
    template: Template, old: Values, anchors: Collection[int], new: KnowledgeBase
) -> bool:
    """Whether its plain text is about an item that the new knowledge base lacks, or has changed."""
    keys = [key for part in template.parts for each in old.find(part)[1] for key in each.keys]
    for key in keys:
        for item in old.holders(key) if old.slot_of[key] in anchors else ():
            was, row = old.kb.rows[item - 1], new.find(old.kb.rows[item - 1][NAME])
            columns = [old.slot_of[spoken] for spoken in keys if old.has(item, spoken)]
            if row is None or any(new.rows[row][column] != was[column] for column in columns):
                return True
    return False


def _with_old_figures(uses: Counter[Template]) -> set[Template]:
    """Logs are older than the knowledge base: here another template has the item's own value."""

    def pattern(template: Template) -> str:
        figure = r"[^\0]{0,20}?\d[^\0]{0,20}?"
        holes = [
            f"(?:{_mark(hole)}|{_mark(hole._replace(of_item=False))}|{figure})"
            if hole.of_item and hole.slot != NAME
            else _mark(hole)
            for hole in template.holes
        ]
        return template._replace(parts=tuple(map(re.escape, template.parts))).join(holes)

    spelt = {template: template.join(list(map(_mark, template.holes))) for template in uses}
    stale = set()
    for template, count in uses.most_common(_CURRENT_TEMPLATES):
        if set(template.item_columns) - {NAME}:
            matches = re.compile(pattern(template)).fullmatch
            stale |= {
                other
                for other, n in uses.items()
                if other != template and n <= 2 * count and matches(spelt[other])
            }
    return stale


def _with_derived_figures(templates: Collection[Template]) -> set[Template]:
    """A total, say: several templates about an item are the same but for a figure."""
    families: dict[Template, list[Template]] = defaultdict(list)
    for template in templates:
        if template.item_columns:
            parts = tuple(_FIGURE.sub("0", part) for part in template.parts)
            families[template._replace(parts=parts)].append(template)
    return {template for family in families.values() if len(family) > 2 for template in family}


def _mark(hole: Hole) -> str:
    return f"\0{'item' * hole.of_item}{hole.slot}\0"
