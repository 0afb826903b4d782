"""Whether a live user's turn is one that the model can answer, whole."""

from math import log, tanh

from parlai_pmem.assistant.familiarity import has_unknown_value, is_plain, is_telling
from parlai_pmem.ranking.inputs.featurizer import Featurizer
from parlai_pmem.ranking.meaning.interpreter import Interpreter
from parlai_pmem.text import english
from parlai_pmem.text.moves import BARE, CORRECTION, COURTESIES, QUESTION, REFUSALS, YES, Meaning
from parlai_pmem.text.tokens import has_letters, name_words
from parlai_pmem.tracking.heard import Heard
from parlai_pmem.tracking.state import DialogState

_EVIDENCE = log(8)  # that each value gives, and an answer to the open question
_MOST_QUESTIONS = 4  # of a turn, that are read by themselves


def is_in_scope(heard: Heard, state: DialogState, featurizer: Featurizer, caution: float) -> bool:
    """To act on the rest of a turn would pass over a question in it that has no answer."""
    interpreter = featurizer.interpreter
    assert interpreter
    values = {" ".join(name_words(featurizer.slots[each.slot])) for each in heard.beliefs}
    asked = (q for q in questions_in(heard, interpreter) if not any(v in q.text for v in values))
    return in_scope(heard, state, featurizer) >= caution and all(
        like_training(each, interpreter) >= caution or each.is_sure(*BARE) for each in asked
    )


def in_scope(heard: Heard, state: DialogState, featurizer: Featurizer) -> float:
    """A probability. `state` has taken the turn in."""
    meaning, interpreter = heard.meaning, featurizer.interpreter
    assert meaning and interpreter
    if has_unknown_value(heard, state, featurizer.lexicon) or _is_gibberish(
        heard, state, featurizer
    ):
        return 0
    if not heard.words:
        return 0
    if is_plain(heard, state) or (state.requested and heard.items):
        return 1
    taught = state.domain.habits.taught
    kinds = ((YES,), REFUSALS, *zip(COURTESIES))
    as_move = sum(meaning.probability(*k) for k in kinds if heard.move in taught.intersection(k))
    as_move += meaning.probability(CORRECTION) * (heard.move == CORRECTION and bool(heard.beliefs))
    logit = interpreter.exemplars.scope_logit(meaning.vector)
    return max(as_move, _sigmoid(logit + _EVIDENCE * _evidence(heard, state)))


def like_training(meaning: Meaning, interpreter: Interpreter) -> float:
    """The probability that it is in scope, by its wording alone."""
    return _sigmoid(interpreter.exemplars.scope_logit(meaning.vector))


def questions_in(heard: Heard, interpreter: Interpreter) -> list[Meaning]:
    """Each by itself, where the turn has several sentences."""
    sentences = english.sentences(heard.meaning.text if heard.meaning else "")
    asked = [each.strip() for each in sentences if "?" in each and len(each.split()) > 2]
    several = asked[:_MOST_QUESTIONS] if sentences[1:] else ()
    return [interpreter.meaning(each, keeps=False) for each in several]


def _is_gibberish(heard: Heard, state: DialogState, featurizer: Featurizer) -> bool:
    """Most of its words, values aside, are spelt as none that we know."""
    assert featurizer.interpreter and heard.meaning
    lexicon, knows = featurizer.lexicon, featurizer.interpreter.encoder.knows
    in_values = {at for each in heard.findings for at in range(each.first, each.stop)}
    words = [word for at, word in enumerate(heard.words) if word.isalpha() and at not in in_values]
    strange = [word for word in words if word not in lexicon and not knows(word)]
    is_mostly = len(strange) > max(len(words) / 2, 1)
    has_worded = any(has_letters(heard.text[each.start : each.end]) for each in heard.findings)
    if strange and strange == words and not has_worded:  # "7 sll" is, and "yesss" isn't
        is_like = (
            heard.meaning.is_sure(*BARE)
            or like_training(heard.meaning, featurizer.interpreter) > 0.5
        )
        return not ((is_like and not heard.findings) or _answers_question(heard, state))
    return is_mostly and not lexicon.is_pronounceable(strange)


def _sigmoid(logit: float) -> float:
    return (1 + tanh(logit / 2)) / 2


def _evidence(heard: Heard, state: DialogState) -> int:
    """ "What's the weather in Oslo?" has a value too, so a question's first counts for nothing."""
    values = sum(is_telling(each, heard.text, state) for each in heard.findings)
    is_question = heard.move == QUESTION or heard.text.rstrip().endswith("?")
    return max(_answers_question(heard, state) + values - is_question, 0)


def _answers_question(heard: Heard, state: DialogState) -> bool:
    names = state.domain.gazetteer.slots
    return any(names[each.slot] in state.asked_slots for each in heard.beliefs)
