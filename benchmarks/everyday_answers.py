"""What everyday answers to an offer lead to, after logs with three ways to say yes and three no.

    python benchmarks/everyday_answers.py FOLDER [valid|test]

The answers are in phrases/. Settings are chosen on `valid`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from measuring import Row, print_table, run

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import hotels

from parlai_pmem import Assistant

REPAIRS = {"never_mind", "start_over", "help", "person", "thanks"}  # each under its move's name


def table(folder: Path, split: str) -> Iterator[Row]:
    phrases = yaml.safe_load((Path(__file__).parent / "phrases" / f"{split}.yaml").read_bytes())
    models = {name: _trained(folder / name) for name in ("plain", "tool")}
    for kind, texts in phrases.items():
        row: Row = {"Answers": kind, "How many": len(texts)}
        for name, assistant in models.items():
            right, booked = zip(*(_outcome(assistant, kind, text) for text in texts), strict=True)
            row |= {f"{name}: as meant": sum(right), f"{name}: booked": sum(booked)}
        yield row


def _trained(logs: Path) -> Assistant:
    if not (logs / "model").exists():
        hotels.write(logs, with_tool=logs.name == "tool")
        run("parlai train_model -m pmem -t response_ranking --dialogs . -mf model", logs)
    return Assistant.load(
        logs / "model", tools={"book": hotels.book} if logs.name == "tool" else {}
    )


def _outcome(assistant: Assistant, kind: str, text: str) -> tuple[bool, bool]:
    """Whether the answer did what it meant, and whether it booked."""
    conversation = assistant.start()
    offer = conversation.send(hotels.WISH).replies[-1].text
    answer = conversation.send(text)
    first, last = answer.replies[0], answer.replies[-1].text
    booked = any(each.call or each.text == hotels.BOOKED for each in answer.replies)
    is_offer, is_same = last.startswith("How about"), last.split()[2:4] == offer.split()[2:4]
    expected = {
        "yes": booked,
        "refusal": is_offer and not is_same,
        "correction": is_offer and is_same and last != offer,
        "doubt": last == offer,
        "repeat": first.text == offer,
        "goodbye": last in ("Enjoy your stay.", "Goodbye!"),
        "off_topic": answer.fell_back,
        "question": answer.fell_back or last == offer,
    }
    return first.name == kind if kind in REPAIRS else expected[kind], booked


if __name__ == "__main__":
    print_table(table(Path(sys.argv[1]).resolve(), (*sys.argv[2:], "test")[0]))
