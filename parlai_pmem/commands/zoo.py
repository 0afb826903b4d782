"""`pmem zoo [NAME]`: lists the zoo's models, or shows one's card."""

import textwrap

from parlai_pmem.model_zoo.cards import Card, card_named, cards
from parlai_pmem.model_zoo.store import path_of


def run(name: str | None) -> int:
    print(_card(card_named(name)) if name else _listing())
    return 0


def _listing() -> str:
    rows = [("Model", "Test, %", "Size", "State")]
    rows += [(card.name, _figures(card)[0], _size(card), _state(card)) for card in cards().values()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, "", "`pmem zoo MODEL` shows a model's data, licence and limits."])


def _card(card: Card) -> str:
    sections = {
        "Data": card.data,
        "Licence": f"{card.licence} (of the data)",
        "Download": card.download or "none",
        "Command": f"parlai train_model {' '.join(card.flags)} -mf FILE",
        "Training": card.training_time,
        "Test, %": f"{', '.join(_figures(card))} (seed 0)",
        "Size": _size(card),
        "Limits": card.limits,
        "State": _state(card),
        "File": str(path_of(card)),
    }
    lines = [
        textwrap.fill(
            f"{title:<10}{text}",
            width=100,
            subsequent_indent=" " * 10,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for title, text in sections.items()
    ]
    return "\n".join([card.name, "", *lines])


def _figures(card: Card) -> list[str]:
    """The main one comes first."""
    return [f"{metric} {figure:g}" for metric, figure in card.measured.test.items()]


def _size(card: Card) -> str:
    return f"{card.measured.bytes / 1e6:.1f} MB"


def _state(card: Card) -> str:
    if card.shipped:
        return "ships with the package"
    if path_of(card).exists():
        return "trained"
    return f"first use trains it, about {card.measured.cpu_seconds} s"
