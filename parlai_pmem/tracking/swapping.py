"""The same replies, about the items of another knowledge base."""

from collections import defaultdict
from dataclasses import replace

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.replies.templates import Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.replay import reader_for
from parlai_pmem.values.gazetteer import NAME

FEW_ITEMS = 4


def with_kb(domain: Domain, kb: KnowledgeBase) -> Domain:
    """`kb` has the domain's columns, in its order."""
    outdated = {n for n, each in enumerate(domain.templates) if _is_outdated(each, domain, kb)}
    # A line that was approved for just a few items stays theirs. The rest now take any.
    items: dict[int, set[int]] = defaultdict(set)
    reader = reader_for(domain)
    for number, text in domain.lines:
        items[number].add(reader.candidate(text).item)
    few = min(FEW_ITEMS, len(domain.kb.rows) // 2)
    special = {number for number, own in items.items() if 0 not in own and len(own) <= few}
    swapped = replace(domain, kb=kb, retired=sorted({*domain.retired, *outdated, *special}))
    reader = reader_for(swapped)
    swapped.lines = [
        (number, text)
        for number, text in domain.lines
        if number in special - outdated
        and swapped.number(reader.candidate(text).template) == number
    ]
    return swapped


def _is_outdated(template: Template, domain: Domain, new: KnowledgeBase) -> bool:
    """Whether its plain text is about an item that the new knowledge base lacks, or has changed."""
    old = domain.gazetteer
    keys = [key for part in template.parts for each in old.find(part)[1] for key in each.keys]
    for key in keys:
        for item in old.holders(key) if old.slot_of[key] in domain.anchors else ():
            was = old.kb.rows[item - 1]
            row = new.find(was[NAME])
            columns = [old.slot_of[spoken] for spoken in keys if old.has(item, spoken)]
            if row is None or any(new.rows[row][column] != was[column] for column in columns):
                return True
    return False
