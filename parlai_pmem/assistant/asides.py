"""Turns about the conversation itself, which the live loop answers where the logs don't."""

from collections.abc import Iterator
from itertools import islice

from parlai_pmem.assistant.scope import like_training
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.ranking import Reply
from parlai_pmem.text import english
from parlai_pmem.text.moves import ABOUT_THE_DIALOG, COURTESIES, GOODBYE, THANKS, YES
from parlai_pmem.text.tokens import in_words, phrase
from parlai_pmem.tracking.domain import Domain
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState
from parlai_pmem.values.quantities import TEXT

MORE = "…"
_LIKELY = 0.6
_SHOWN_QUESTIONS, _SHOWN_VALUES = 3, 12


def aside_in(heard: Heard, state: DialogState, featurizer: Featurizer) -> str:
    """Its move, or "". The builder's dialogs come first, if it is more like their turns."""
    meaning, interpreter, domain = heard.meaning, featurizer.interpreter, state.domain
    if not (meaning and interpreter) or heard.findings or heard.limits or heard.beliefs:
        return ""
    move, shown = meaning.move, domain.shown_after(state.asked)
    yeses = {*domain.habits.yeses, *(each for tool in domain.tools.values() for each in tool.yeses)}
    is_logs_yes = not yeses.isdisjoint([phrase(heard.text), " ".join(heard.words)])
    if move not in (*ABOUT_THE_DIALOG, *COURTESIES) or is_logs_yes:
        return ""
    is_order = any(english.commands(heard.text, tool.verb) for tool in domain.tools.values())
    as_logged = like_training(meaning, interpreter)
    is_answered = (
        interpreter.exemplars.asked(meaning.vector) and as_logged >= featurizer.config.caution
    )
    if is_order or is_answered:
        return ""
    if move in COURTESIES:
        is_yes = (YES in shown or state.proposed) and english.is_yes(heard.text)
        is_shown = move in shown or (move == THANKS and GOODBYE in shown)
        is_logged = is_yes or is_shown
        return move if meaning.probability(*COURTESIES) > _LIKELY and not is_logged else ""
    return move if meaning.probability(move) > max(as_logged, _LIKELY) else ""


def repair(domain: Domain, name: str, **values: str) -> Reply:
    return Reply(domain.repairs[name].format(**values), 0.0, name=name)


def help_replies(domain: Domain) -> Iterator[Reply]:
    """Only what the builder wrote or lists, and nothing that a user said."""
    yield repair(domain, "help")
    if domain.tools:
        yield repair(domain, "help_actions", actions=domain.join(list(map(in_words, domain.tools))))
    if questions := example_questions(domain):
        yield repair(domain, "help_questions", questions=" ".join(f'"{q}"' for q in questions))
    for name, values in listed_values(domain).items():
        text = ", ".join(values) if values[-1] == MORE else domain.join(values)
        yield repair(domain, "help_values", slot=in_words(name), values=text)


def example_questions(domain: Domain) -> list[str]:
    questions = (each.asked_as[0] for each in domain.replies if each.asked_as)
    return list(islice(questions, _SHOWN_QUESTIONS))


def listed_values(domain: Domain) -> dict[str, list[str]]:
    """Of the knowledge base, for each slot that users can give. A long list ends in `MORE`."""
    gazetteer, found = domain.gazetteer, {}
    for number in sorted({*domain.searching.columns, *domain.user_slots} - {*domain.anchors}):
        listed = filter(gazetteer.is_in_kb, gazetteer.keys_in[number])
        values = [gazetteer.spellings[key] for key in islice(listed, _SHOWN_VALUES + 1)]
        if values and domain.kind_of(name := gazetteer.slots[number]) == TEXT:
            found[name] = sorted(values) if len(values) <= _SHOWN_VALUES else [*values[:-1], MORE]
    return found
