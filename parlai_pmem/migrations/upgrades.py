"""Turns the description in an older model file into today's."""

from collections.abc import Mapping, Sequence
from typing import Any

from parlai_pmem.migrations.format_3 import Format3Domain
from parlai_pmem.migrations.hashed_hints import HashedHints
from parlai_pmem.replies.templates import ITEM, STATED
from parlai_pmem.tools.search import EQUALS
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.values.hints import Hints

Json = dict[str, Any]

_UNCHANGED = (
    *("kb", "grounded", "unlisted", "retired", "anchors", "everyday", "profile_slots"),
    *("focus_slots", "slot_sizes", "span_slots", "spotter", "disambiguator"),
)
_SEARCHING = (
    *("fetching", "offering", "recalls_items", "most_results"),
    *("goes_on_after_results", "goes_on_after_none"),
)


def upgraded(description: Json, header: Mapping[str, Any]) -> Json:
    if header["format"] > 3:
        return description
    if header["kind"] == "ssdmn":
        hashes = (vocabulary := description["vocabulary"]).pop("columns")
        vocabulary["hints"] = len(hashes)
        return description | {"hints": {"hashes": hashes}}
    return {
        "thresholds": {},
        **description,
        "domain": _domain(description["domain"]),
        "tagger": None,
    }


def domain_from(description: Json) -> Domain:
    """An upgraded model that is saved again still reads texts as it was trained to."""
    return (Format3Domain if "spotter" in description else Domain).from_description(description)


def hints_from(description: Json) -> Hints:
    hashes = description.get("hashes")
    return Hints.from_description(description) if hashes is None else HashedHints(hashes)


def _domain(old: Json) -> Json:
    names = list(dict.fromkeys([*old["kb"]["columns"], *old["unlisted"]]))
    templates = [
        [parts, [_placeholder(names, *hole) for hole in holes]] for parts, holes in old["templates"]
    ]
    acts, answers = dict(old.get("acts", ())), dict(old.get("answers") or ())
    replies = [
        {
            "name": "",
            "wordings": [[template, {}]],
            "acts": acts.get(number, {}),
            "asks": [names[slot] for slot in answers.get(number, ())],
        }
        for number, template in enumerate(templates)
        if number in acts or number in answers
    ]
    searching = {name: old[name] for name in _SEARCHING if name in old}
    searching["filters"] = [(column, column, EQUALS) for column in old["filters"]]
    searching["compared"] = [n for n in old["compared"] if n < len(old["kb"]["columns"])]
    paired = old.get("paired")
    return {name: old[name] for name in _UNCHANGED if name in old} | {
        "synonyms": old["aliases"],
        "lines": old["approved"],
        "slots": _slots(old, names),
        "paired": [
            n
            for n in range(len(names))
            if paired is None or n in paired or n >= len(old["kb"]["columns"])
        ],
        "searching": searching | {"is_implied": old["searches_unasked"]},
        "templates": templates,
        "replies": replies,
        "has_candidates": not old.get("takes_new_values") and not old["spotter"],
    }


def _placeholder(names: Sequence[str], slot: int, of_item: bool, style: str) -> list[str]:
    style = "" if style == "as is" else style.removeprefix("number ")
    return [ITEM if of_item else STATED, names[slot], style]


def _slots(old: Json, names: Sequence[str]) -> Json:
    spotter = old["spotter"] or {"slots": ()}
    spotted = {slot for slot in spotter["slots"] if slot >= 0}
    stated = {slot for _, holes in old["templates"] for slot, of_item, _ in holes if not of_item}
    open_slots = spotted - {*spotter.get("closed", ()), *range(len(old["kb"]["columns"]))}
    return {
        names[slot]: {"is_open": slot in open_slots, "has_digits": slot in old.get("numbered", ())}
        for slot in sorted({*spotted, *stated, *old["filters"]})
    }
