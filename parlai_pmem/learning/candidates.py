"""Narrows a domain to a list of exact lines."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from parlai_pmem.replies.templates import Template
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.rendering import render
from parlai_pmem.tracking.replay import Reader


def narrowed_to(domain: Domain, candidates: Sequence[str]) -> Domain:
    """A template that is listed with every filling stays factored."""
    reader = Reader(domain)
    listed: dict[Template, list[str]] = {template: [] for template in domain.templates}
    irregular = set()
    for text in candidates:
        action = reader.candidate(text)
        listed.setdefault(action.template, []).append(text)
        if render(action, reader.delexicalizer.blank) != text:
            irregular.add(action.template)
    templates = [template for template, texts in listed.items() if texts or template.tool]
    approved = [
        (number, text)
        for number, template in enumerate(templates)
        if template in irregular or len(listed[template]) < _fillings(template, domain)
        for text in listed[template]
    ]
    replies = (
        replace(r, wordings=[w for w in r.wordings if listed[w.template]]) for r in domain.replies
    )
    return replace(
        domain,
        templates=templates,
        lines=approved,
        replies=[r for r in replies if r.wordings],
        logged=(),
    )


def _fillings(template: Template, domain: Domain) -> int:
    gazetteer, numbers = domain.gazetteer, domain.slot_numbers
    items = (
        len(gazetteer.having([numbers[name] for name in template.item_columns]))
        if template.items
        else 1
    )
    return items * prod(len(gazetteer.keys_in[numbers[each.name]]) for each in template.stated)
