"""Chooses a reply's wordings among its turns: central ones, that claim only what is checked."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

from scipy.special import bdtrc

from parlai_pmem.dialogs.events import Dialog
from parlai_pmem.dialogs.people import support
from parlai_pmem.learning.conditions import ConditionLearner
from parlai_pmem.learning.privacy import personal_words
from parlai_pmem.learning.wording.filling import beside, template_of
from parlai_pmem.learning.wording.roles import (
    CONFIRM,
    FAILURE,
    NO_MATCH,
    REPORT,
    Role,
    Turn,
    column_stems,
)
from parlai_pmem.learning.wording.sentences import (
    fixed_text,
    joined,
    sentences_of,
    without_interjection,
    words_of,
)
from parlai_pmem.replies.inventory import COUNTED, INFORM, OFFER, SEVERAL, Wording
from parlai_pmem.replies.templates import COUNT, ITEM, STATED, UNSOURCED, Template
from parlai_pmem.text import english
from parlai_pmem.text.tokens import split
from parlai_pmem.text.word_weights import stems
from parlai_pmem.tracking.free_wording import VALUE
from parlai_pmem.values.quantities import normal

# Shares of a reply's turns.
_OWN_WORD, _SOMETIMES, _USUALLY, _NEARLY_ALWAYS = 0.08, 0.3, 0.5, 0.85
_BUT_FOR_SLIPS = 0.87
_EVERYDAY_WORD = 0.1  # of all dialogs
_FULL_SENTENCE = 7  # words
_BY_CHANCE, _MANY_ACTS = 0.01, 3
_UNTIDY = re.compile(r"\.\.|[a-z][.,?!][A-Za-z]| [.,?!]| i |\b[A-Z]{2}[a-z]|\b(\w+) \1\b")

Facts = tuple[tuple[str, str], ...]


class _Candidate(NamedTuple):
    template: Template
    facts: Facts  # that its words imply
    merit: float


class Usage:
    """The words and pairs of words that the agents' turns have in common."""

    def __init__(self, turns: Sequence[Turn], least: int) -> None:
        pairs: dict[Dialog, set[tuple[str, str]]] = defaultdict(set)
        for use in (turn.use for turn in turns):
            sourced = {at: each for at, each in use.filled.items() if each.source != UNSOURCED}
            pairs[use.moment.dialog].update(pairwise(words_of(template_of(use, sourced))))
        self.least, self.fillers = least, _fillers(turns)
        self.personal = personal_words([(t.use.moment.dialog, t.words) for t in turns], least)
        self.pairs = {pair for pair, n in support(pairs, pairs.__getitem__).items() if n >= least}
        dialogs = Counter(word for own in pairs.values() for word in {word for _, word in own})
        self.everyday = {word for word, n in dialogs.items() if n >= _EVERYDAY_WORD * len(pairs)}
        # "Your booking is at {item.address}" tells the address, and claims a booking.
        reports = _shares([t for t in turns if t.role.act in (REPORT, FAILURE) and not t.answered])
        answers = _shares([turn for turn in turns if turn.role.act == INFORM])
        self.of_reports = {w for w, share in reports.items() if share > _OWN_WORD + 3 * answers[w]}


class Chooser:
    """Of one reply."""

    def __init__(
        self, role: Role, turns: Sequence[Turn], usage: Usage, learner: ConditionLearner
    ) -> None:
        self.role, self.turns, self.usage, self.learner = role, turns, usage, learner
        self.domain = domain = learner.domain
        self.name = domain.kb.columns[0]
        self.column = role.slots[0] if role.act == INFORM else ""
        self.is_flag = learner.is_flag(f"{ITEM}.{self.column}")
        self.searched = {domain.gazetteer.slots[slot] for slot, _, _ in domain.searching.filters}

        self.unsourced: dict[object, Counter[str]] = defaultdict(Counter)  # by their place
        for place, text in (each for turn in turns for each in _unsourced(turn).values()):
            self.unsourced[place][text] += 1
        words = {turn: words_of(self._with_constants(turn)) for turn in turns}
        self.words = Counter(word for own in words.values() for word in set(own))
        self.pairs = Counter(pair for own in words.values() for pair in set(pairwise(own)))
        self.values = Counter(name for turn in turns for name in _names(turn.use.template))
        self.asks = mean("?" in turn.words for turn in turns) >= _USUALLY
        self.denies = mean(english.denies(turn.use.turn.text) for turn in turns) >= _USUALLY
        self.implied = dict(self._implied({turn: set(own) for turn, own in words.items()}))

    def wordings(self, *, may_deny: bool) -> list[Wording]:
        """One for all of the turns, or one for each profile, status or cell that they differ by."""
        best = {c.facts: c for c in sorted(self._candidates(may_deny), key=lambda c: c.merit)}
        left, chosen = set(self.turns), []
        while cover := {facts: own for facts in best if (own := _true_at(facts, left))}:
            facts = max(cover, key=lambda f: best[f].merit + _reach(f, len(cover[f]) / len(left)))
            chosen.append(Wording(best[facts].template, {name: [value] for name, value in facts}))
            left -= cover[facts]
        return chosen

    def closing_question(self) -> Template | None:
        """The commonest one without a value, if these turns ask."""
        asked = Counter(
            each
            for turn in self.turns
            for each in sentences_of(turn.use.template)
            if each.is_question and not each.placeholders and self._is_shared(each)
        )
        is_due = self.role.act == CONFIRM or self.asks
        return asked.most_common(1)[0][0] if asked and is_due else None

    def _candidates(self, may_deny: bool) -> Iterator[_Candidate]:
        for turn in (turn for turn in self.turns if not turn.use.is_doubtful):
            said = map(without_interjection, sentences_of(self._with_constants(turn)))
            whole = [self._without_yes(each) for each in said]
            whole = [each for each in whole if _gist(each) not in self.usage.fillers] or whole
            clean = [each for each in whole if self._is_clean(each, turn, may_deny)]
            for kept in (clean, [each for each in clean if COUNT not in _names(each)]):
                if (
                    kept
                    and self._is_enough(kept, whole, turn)
                    and self._is_whole(template := joined(kept), turn)
                ):
                    is_cut = len(kept) < len(whole) and not self.column
                    is_singular = any("1" in gap.meanings for gap in turn.use.gapped.gaps)
                    merit = self._merit(template) - 0.2 * (is_cut + is_singular)
                    yield _Candidate(template, self._facts(template, turn), merit)

    def _implied(self, words: dict[Turn, set[str]]) -> Iterator[tuple[str, tuple[str, str]]]:
        """The words that go with one value of a fact, as "shipped" does with a status."""
        for name in self.learner.categorical:
            facts = {turn: value for turn in words if (value := turn.fact(name))}
            values = Counter(facts.values())
            seen = Counter(word for turn in facts for word in words[turn])
            counts = Counter((word, value) for turn, value in facts.items() for word in words[turn])
            for (word, value), count in counts.items():
                if count >= 0.9 * seen[word] and value in self.learner.rates[name]:
                    chance = bdtrc(count - 1, seen[word], values[value] / len(facts))
                    if chance * len(counts) < _BY_CHANCE * len(values):
                        yield word, (name, value)

    def _with_constants(self, turn: Turn) -> Template:
        """Opening hours are the reply's own text. A count or an item's detail never is."""
        use, columns = turn.use, range(len(self.domain.kb.columns))
        filled = dict(use.filled)
        for at, (place, text) in _unsourced(turn).items():
            gap, count = use.gapped.gaps[at], self.unsourced[place][text]
            is_cell = any(turn.state.values.slot_of(key) in columns for key in gap.keys)
            is_usual = count >= max(_SOMETIMES * len(self.turns), self.usage.least)
            has_rivals = count < _BUT_FOR_SLIPS * self.unsourced[place].total()
            is_datum = is_cell or (gap.quantity and self._is_about_data(turn))
            if is_usual and not (has_rivals or is_datum):
                del filled[at]
        return template_of(use, filled)

    def _is_about_data(self, turn: Turn) -> bool:
        has_values = _names(turn.use.template) - {""}
        return bool(self.role.act or turn.state.has_just_searched or has_values)

    def _without_yes(self, sentence: Template) -> Template:
        """It would answer whatever was asked, which nothing checks."""
        if not (self.role.act or sentence.placeholders):
            return sentence
        first = english.without_yes_or_no(sentence.parts[0])
        return sentence._replace(parts=(first, *sentence.parts[1:]))

    def _is_clean(self, sentence: Template, turn: Turn, may_deny: bool) -> bool:
        names, text = _names(sentence), fixed_text(sentence)
        # "There are 2 French places" and "There is no French place" may leave out the area.
        counts = COUNT in names or english.denies(text) or english.amount_in(text)
        return (
            self._is_shared(sentence)
            and all(each.source not in (UNSOURCED, STATED) for each in sentence.placeholders)
            and not (counts and self.role.act != FAILURE and names & self.searched)
            and not (english.amount_in(text) == "exact" and self._is_about_data(turn))
            and (may_deny or self.is_flag or not english.denies(text))
            and self._keeps_to_subject(sentence, turn)
        )

    def _is_shared(self, sentence: Template) -> bool:
        """So it has no slip, no remark on one case, and no part that varies by person."""
        words = words_of(sentence)[1:]
        rare = (word for word in words if self.words[word] < _OWN_WORD * len(self.turns))
        return (
            any(word[0].isalnum() for word in words)
            and self.usage.personal.isdisjoint(stems(words))
            and self.usage.pairs.issuperset(pairwise(words))
            and all(word in self.usage.everyday or word == VALUE for word in rare)
            and len(words) > 1
        )

    def _keeps_to_subject(self, sentence: Template, turn: Turn) -> bool:
        """It tells no detail that just this user asked for, and none that nothing checks."""
        said, cues = set(stems(words_of(sentence))), self.domain.derived(column_stems)
        flags = {c for c in cues if said & cues[c] and self.learner.is_flag(f"{ITEM}.{c}")}
        if not self.column:
            is_usual = all(self.values[n] >= _SOMETIMES * len(self.turns) for n in _names(sentence))
            in_other_words = set(turn.told) - _names(turn.use.template)
            return is_usual and not flags and (sentence.is_question or not in_other_words)
        told = flags | _names(sentence)
        return (
            self.column in told
            and self.usage.of_reports.isdisjoint(words_of(sentence))
            and told <= {self.column, *{self.name} - cues.keys()}
            and all(each.source == ITEM for each in sentence.placeholders)
            and not sentence.is_question
        )

    def _is_enough(self, kept: Sequence[Template], whole: Sequence[Template], turn: Turn) -> bool:
        """What is left of "Done. It's under Szabo." says nothing."""
        asks = self.asks and not turn.is_answer and any(each.is_question for each in kept)
        if self.role.act or asks or any(each.placeholders for each in kept):
            return True
        return 2 * len(words_of(joined(kept))) > len(words_of(joined(whole)))

    def _is_whole(self, template: Template, turn: Turn) -> bool:
        denies = english.denies(fixed_text(template))
        if self.column:
            return not self.is_flag or denies == (turn.fact(f"{ITEM}.{self.column}") == "false")
        needed = {
            n for n, count in self.values.items() if count >= _NEARLY_ALWAYS * len(self.turns)
        }
        places = {each.place for each in template.placeholders} - {0}
        return (
            needed - {COUNT, "", *(self.searched if self.role.act in ("", NO_MATCH) else ())}
            <= _names(template)
            and len({each.label for each in template.placeholders}) == len(template.placeholders)
            and places in (set(), set(range(1, template.items + 1)))
            and (self.role.act != OFFER or template.items == turn.use.template.items)
            and (denies or not self.denies)
            and (bool(self.role.act) or not self.asks or "?" in fixed_text(template))
        )

    def _facts(self, template: Template, turn: Turn) -> Facts:
        facts = dict(self.implied[word] for word in words_of(template) if word in self.implied)
        if self.is_flag:
            facts = {(name := f"{ITEM}.{self.column}"): turn.fact(name)}
        if COUNT in _names(template):
            facts[COUNTED] = turn.fact(COUNTED)  # its grammar is for one, or for several
        elif turn.state.has_just_searched and english.amount_in(fixed_text(template)):
            facts[COUNTED] = SEVERAL
        return tuple(sorted(facts.items()))

    def _merit(self, template: Template) -> float:
        """How like the other turns it reads, how tidy it is, and how much it tells."""
        words, names = words_of(template), _names(template)
        text = template.join([f"X{at}" for at in range(len(template.placeholders))])
        likeness = mean(self.pairs[pair] for pair in pairwise(words)) / len(self.turns)
        virtues = [text[-1] in ".?!" and not _UNTIDY.search(text)]
        fullness = min(sum(word[0].isalnum() for word in words) / _FULL_SENTENCE, 1)
        likeness += 0.5 * fullness  # or the tersest would be likest
        if self.column:  # it must make sense beside another answer, and be no other item's
            own = self.domain.derived(column_stems)[self.column]
            names_item = self.name in names and self.name not in self.domain.derived(column_stems)
            return likeness + 0.3 * (sum(virtues) + names_item) + (not own.isdisjoint(stems(words)))
        virtues.append(("?" in text) == (self.asks or self.role.act == CONFIRM))
        told = sum(self.values[name] for name in names) / len(self.turns)
        return likeness + 0.3 * (sum(virtues) + told * (1 + (self.role.act == CONFIRM)))


def _fillers(turns: Sequence[Turn]) -> set[str]:
    """Short sentences that open all kinds of reply, as "Let me see." does."""
    opened: dict[str, set[str]] = defaultdict(set)
    for turn in turns:
        first, *rest = sentences_of(turn.use.template)
        if rest and not (first.placeholders or first.is_question) and len(words_of(first)) < 7:
            opened[_gist(first)].add(turn.role.act)
    return {gist for gist, acts in opened.items() if len(acts) >= _MANY_ACTS}


def _gist(sentence: Template) -> str:
    return " ".join(filter(str.isalnum, words_of(sentence)))


def _shares(turns: Sequence[Turn]) -> dict[str, float]:
    counts = Counter(word for turn in turns for word in {*split(fixed_text(turn.use.template))})
    return defaultdict(
        float, {word: n / len(turns) for word, n in counts.items() if word.isalpha()}
    )


def _reach(facts: Facts, share: float) -> float:
    """A wording for one kind of user is the personalization. Any other should serve widely."""
    return 2 if any(name.startswith("profile.") for name, _ in facts) else share


def _true_at(facts: Facts, turns: set[Turn]) -> set[Turn]:
    return {turn for turn in turns if all(turn.fact(name) == value for name, value in facts)}


def _names(template: Template) -> set[str]:
    """Of its values, whichever source gives them. An unsourced one's is ""."""
    return {p.name.rpartition(".")[2] or COUNT * (p.source == COUNT) for p in template.placeholders}


def _unsourced(turn: Turn) -> dict[int, tuple[object, str]]:
    """Each such part's kind with the word before it, and what it means."""
    use = turn.use
    kinds = {at: gap.quantity and gap.quantity.kind for at, gap in enumerate(use.gapped.gaps)}
    return {
        at: ((beside(use, at)[0], kinds[at]), normal(use.spoken(at)))
        for at, each in use.filled.items()
        if each.source == UNSOURCED
    }
