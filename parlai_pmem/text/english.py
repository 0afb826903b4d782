"""The few words by which English rules a value out, sets a limit, picks from a list or says yes.

They are the language's, not a corpus's. Logs in any language add their own as synonyms and as
ways to say yes, and a cue that the logs contradict is switched off.
"""

import re
from collections.abc import Iterable, Sequence, Set
from typing import Literal

from parlai_pmem.text.tokens import phrase

Comparison = Literal["<=", "<", ">=", ">"]

CONJUNCTIONS = frozenset({",", "and", ", and", "&", "or", ", or", "nor", "/"})
TRUE = frozenset({"true", "yes", "y"})
FALSE = frozenset({"false", "no", "n", "none"})
BLANK = frozenset({"", "-", "\u2013", "\u2014", "?", "n / a", "na", "tbc", "tbd", "unknown"})
CURRENCIES = frozenset(
    "$ £ € ¥ dollar dollars bucks pound pounds quid euro euros yen usd gbp eur".split()
)
# Each unit of time, and the one that it counts the same as.
DURATIONS = {each: each for each in ("minute", "hour", "day", "week", "month", "year")}
DURATIONS["night"] = "day"
COUNTS = {
    "just me": 1,
    "only me": 1,
    "just myself": 1,
    "by myself": 1,
    "for myself": 1,
    "on my own": 1,
    "alone": 1,
    "a dozen": 12,
}

# Verbs and nouns in a tool's name that tell whether it only reads.
READING = frozenset(
    "availability available balance browse calculate check compute count describe details estimate "
    "fetch find forecast get hours info list look lookup price query quote read recommend retrieve "
    "search show status suggest track view weather".split()
)
UNDOING = frozenset("cancel delete refund remove undo unsubscribe".split())
CHANGING = UNDOING | frozenset(
    "add apply book buy change charge checkout confirm create hire make order pay place purchase "
    "register renew rent reschedule reserve schedule send set submit subscribe transfer "
    "update".split()
)
ALSO_NOUNS = frozenset("book order refund schedule transfer".split())
FAILURE = frozenset(
    "declined denied error fail failed failure refused rejected unavailable".split()
)
NOBODY = frozenset("0 - anon anonymous guest n/a nan none null unknown".split())  # as a user's id
NAMING = frozenset({"name", "title"})  # in the name of a column
# The last word in the name of a profile attribute that tells who the user is.
IDENTIFYING = frozenset(
    "account address card customer email iban id login mail mobile name nickname number passport "
    "phone ssn surname telephone uid user userid username uuid".split()
)
# Words that leave a yes a yes.
_BESIDE_YES = frozenset(
    "s ll d m re ve a about ahead all also am an and are as at be both can details do everything "
    "for from get go going has have i in information is it just let like looks lot love me much "
    "my need now of oh on one please plan pretty quite really seems should so sound super thank "
    "that the them then these thing this those thx to too totally us very want we well what will "
    "with would you".split()
)
# And those that leave a profile's value what it is.
BESIDE_VALUE = frozenset("a an the user person people customer very quite strict strictly".split())

# These patterns read `phrase(text)`: words in lower case, with a space between each two.
_FILLERS = r"(?: (?:a|an|the|any|on|in|at|for|about|to|from|with|this|be|go|do|want|like|into))*"
_NEGATION = re.compile(
    r"(?<!\w)(not|' t(?= want| like| do)|dont|no(?= $)|never|except|excluding|without|avoid|besides"
    r"|(?:anything|anywhere|anyone|any \w+|all|everything|whatever) but"
    rf"|other than|apart from|instead of|rather than){_FILLERS} $"
)
_POINTING = re.compile(
    r"\b(?:(?:that|this|the|another|other|which|different|some|any|no|next)"
    r"|(?:that|this|the|another|a) (?!with|for|of|just|only|to|is)\w+)$"
)
_ANY = re.compile(
    r"\b(?:any (?P<what>\w+)|any(?:thing|where|time|one)?|whatever|whichever|wherever|whenever"
    r"|no preference|do(?:n ' t|nt| not) (?:care|mind)|does(?:n ' t|nt| not) matter)\b"
)
_LIMITS_BEFORE: dict[Comparison, str] = {
    "<=": r"at most|up to|no more than|not more than|not over|max|maximum|within|budget (?:is|of)",
    ">=": r"at least|no less than|not less than|minimum|min",
    "<": r"under|below|less than|cheaper than|shorter than|fewer than",
    ">": r"over|above|more than|longer than|better than",
}
_LIMITS_AFTER: dict[Comparison, str] = {
    "<=": r"or (?:less|under|fewer|below|cheaper)|at most|max|tops",
    ">=": r"or (?:more|over|above|better|higher)|at least|\+",
}
_ORDINAL = re.compile(
    r"\b(?:(?:the )?(?P<place>first|second|third|fourth|fifth|last|1st|2nd|3rd|4th|5th)"
    r"(?: one| option| choice)|the (?P<bare>first|second|third|fourth|fifth|last|former|latter)"
    r"|(?:number|option) (?P<digit>[1-5]|one|two|three|four|five))\b"
    r"|^(?P<alone>first|second|third)\b(?=\W*$)",
    re.IGNORECASE,
)
_PLACES = (
    ("first", "1st", "1", "one", "former"),
    ("second", "2nd", "2", "two"),
    ("third", "3rd", "3", "three"),
    ("fourth", "4th", "4", "four"),
    ("fifth", "5th", "5", "five"),
)
_YES = re.compile(
    r"\b(?:y|yes|yeah?|yep|yup|aye|sure|ok|okay|alright|correct|right|exactly|absolutely|certainly"
    r"|definitely|indeed|perfect(?:ly)?|great|good|fine|excellent|wonderful|fantastic|lovely|ideal"
    r"|awesome|amazing|cool|nice|accurate|deal|agreed?|confirm(?:ed)?|approved?|works?|suits"
    r"|proceed|go ahead|go for it|do it|do that|please do|will do|book (?:it|that)"
    r"|take (?:it|that)|got it|(?:that|this) (?:' s|is) it|what i (?:want|need))\b"
)
_HARMLESS = re.compile(r"\b(?:no (?:problem|worries|changes)|why not|not bad|can ' t wait)\b")
_DOUBT = re.compile(
    r"(?<!\w)(?:no|nope|nah|not|' t|dont|never|but|except|better|wait|hold|hang|stop|maybe|perhaps"
    r"|unless|if|later|instead|actually|change|wrong|else|another|other|different|though"
    r"|think about|forget|skip"
    r"|(?:' m|am|' re|we are) (?:all )?(?:good|fine|ok|okay|alright)(?! with)"
    r"|good (?:morning|afternoon|evening|night|day|bye|question|to know))\b"
)
_TRAILING_OFF = re.compile(r"(?:\.\.|\u2026|\b(?:ok(?:ay)?,? so|and)[ ,]*)\s*$", re.IGNORECASE)
_OBJECT = re.compile(r"\b(?:in|at|on|for|from|near|with|without) (?:(?:the|a|an|my|our) )?(\w+)")
_DEALS = frozenset("booking name option order purchase reservation suggestion".split())
_DETAIL = re.compile(
    r"\d(?!\d* %)|\b(?:(?:the|your) (?:\w+est|most|least)|two|three|four|five|six|seven|eight|nine"
    r"|ten|both|twice|today|tonight|tomorrow|\w{3,6}day)\b"
)
_NODS = frozenset("👍👌✅✔")
_LONGEST_YES = 30  # words and marks
_SENTENCE = re.compile(r"[^.!?]+[.!?]*")
_QUESTION = re.compile(
    r"\b(?:what(?! i )|whats|where|when|which|who|how|why)\b"
    r"|(?:^|, |\band )(?:is|are|do|does|can|could|will|would|should|shall|may)"
    r" (?:i|we|you|it|they|there|that|this|the)\b(?! ?[.!]?$)"
)
_VERBS_OF_ITEMS = frozenset(
    "accepts allows has includes needs offers requires serves takes".split()
)
_NOT_ASKED = re.compile(r"\b(?:my|our) \w+(?: \w+)?|\b(?:t|not|no|dont) (?:need|want)\b[\w ]*")
_HYPHENED = re.compile(r"(\w+) - (\w+)")  # also as one word: "wi-fi"
_IT = r"(?:it|this|that|they|he|she|th(?:e|is|at) \w+(?: \w+)?)"
_WHETHER = re.compile(
    rf"(?:(?:^|[,.!?;] |\b(?:and|also|but|so) )(?:is|are) {_IT}"
    rf"|\b(?:if|whether) {_IT} (?:is|are|' s|' re))(?: (?:an?|very|too|really))*$"
)
_OWNER = re.compile(r"\b(?:of|for|about) (?:the )?([^\W\d]+)|(\w+)'s\b|(?<=[a-z,] )([A-Z][a-z]+)")
_OWN_NAME = re.compile(r"\b(?:[Mm]y|[Oo]ur) [a-z]+,? (?:is )?[A-Z][a-z]")
_LONG_REMARK = 10  # words
OURSELVES = frozenset({"we", "our"})
PRONOUNS = frozenset("he her his it its she their them they".split())
_WISH = re.compile(
    r"\b(?:tell|know|check|find out|if|whether|give|get|need|send)\b|^(?:is|are|does|has)\b"
)
_DENIAL = re.compile(
    r"\b(?:no|not|none|nothing|never|cannot|unable|unfortunately|sorry|failed"
    r"|dont|doesnt|cant|isnt|unavailable|fully booked|sold out)\b|n ' t\b"
)
_AMOUNT = re.compile(
    r"\b(?:(?P<exact>only|single|both|couple|pair|dozens?)"
    r"|several|(?<!how )many|few|multiple|numerous|plenty|lots|variety|a (?:lot|number) of)\b"
)
_YES_OR_NO = re.compile(
    r"^(?:\w+, )?(?:yes|yeah|yep|no|nope)\b(?:[,.!]+ *| (?=they|it|there|this|that))", re.IGNORECASE
)


def negation_before(text: str, start: int) -> str:
    """The cue by which the text rules out what begins at `start`, or ""."""
    cue = _NEGATION.search(phrase(text[max(0, start - 40) : start]) + " ")
    return cue[1] if cue else ""


def asks_whether(text: str, start: int) -> bool:
    """Whether it asks if something is what begins at `start`, as "Is it cheap?" does."""
    return bool(_WHETHER.search(phrase(text[max(0, start - 60) : start])))


def denies(text: str) -> bool:
    """Whether a reply says that something isn't so, which "No problem" doesn't."""
    return bool(_DENIAL.search(_HARMLESS.sub("", phrase(text))))


def amount_in(text: str) -> Literal["", "several", "exact"]:
    """How it counts things without a figure."""
    match = _AMOUNT.search(phrase(text))
    return "" if not match else "exact" if match["exact"] else "several"


def asks(sentence: str) -> bool:
    return "?" in sentence or bool(
        _QUESTION.search(words := phrase(sentence)) or _WISH.search(words)
    )


def statement(words: Sequence[str], *, is_true: bool) -> str:
    """What a yes-or-no column says of an item, from the words of its name."""
    first, rest, no = words[0], " ".join(words[1:]), "" if is_true else " not"
    if first in ("is", "can"):
        return f"It {first}{no} {rest}."
    if rest and (words[-1].endswith("ed") or words[-1] in ("welcome", "available")):
        subject = " ".join(words[:-1]).capitalize()
        return f"{subject} {'are' if subject.endswith('s') else 'is'}{no} {words[-1]}."
    if rest and first in _VERBS_OF_ITEMS:
        verb = "have" if first == "has" else first[:-1]
        return f"It {first} {rest}." if is_true else f"It does not {verb} {rest}."
    if not rest and first.endswith(("ed", "ble")):
        return f"It is{no} {first}."
    return f"{' '.join(words).capitalize()}: {'yes' if is_true else 'no'}."


def names_own(text: str) -> bool:
    """Whether it is a long remark such as "…my son Barnaby…", which no two people type alike."""
    return len(text.split()) >= _LONG_REMARK and bool(_OWN_NAME.search(text))


def asking_words(words: Sequence[str]) -> list[str]:
    """Without "my phone number" and "don't need the address", which ask for no item's detail."""
    asking = _NOT_ASKED.sub("", " ".join(words))
    return asking.split() + [first + last for first, last in _HYPHENED.findall(asking)]


def owners(text: str) -> list[tuple[int, int]]:
    """Where a word may say whose detail is meant: after "of" or "for", or by its capital."""
    return [match.span(match.lastindex or 0) for match in _OWNER.finditer(text)]


def without_yes_or_no(text: str) -> str:
    rest = _YES_OR_NO.sub("", text)
    return text if rest == text else rest[:1].upper() + rest[1:]


def commands(text: str, verb: str) -> bool:
    """Whether it says only to do that, as "Cancel it, please" does."""
    order = rf"(?:please |just )?{re.escape(verb)}(?: it| that| (?:the|my) \w+)?(?: ,)?(?: please)?"
    return bool(re.fullmatch(rf"{order}(?: [.!])*", phrase(text)))


def rules_out(text: str, verb: str) -> bool:
    cue = rf"(?:not|' t|dont|never|no need to)(?: want to)? {re.escape(verb)}\b"
    return bool(re.search(cue, phrase(text)))


def points(text: str, start: int, end: int) -> bool:
    """Whether this is the "one" of "that one", and no number."""
    return text[start:end].lower() == "one" and bool(_POINTING.search(phrase(text[:start][-30:])))


def duration_in(words: Iterable[str]) -> str:
    """The unit of time among these words, or ""."""
    return next(filter(None, (DURATIONS.get(word.removesuffix("s")) for word in words)), "")


def indifference(text: str) -> list[str]:
    """For each "any day" or "I don't mind", the word for what doesn't matter, or ""."""
    return [match["what"] or "" for match in _ANY.finditer(phrase(text))]


def limit_around(text: str, start: int, end: int) -> Comparison | None:
    """How the number at this place limits something, as in "under $30" or "4 stars or more"."""
    before, after = phrase(text[max(0, start - 30) : start]), phrase(text[end : end + 30])
    for comparison, cue in _LIMITS_BEFORE.items():
        if re.search(rf"\b(?:{cue})(?: \W)?$", before):
            return comparison
    for comparison, cue in _LIMITS_AFTER.items():
        if re.match(rf"(?:\w+ )?(?:{cue})(?!\w)", after):
            return comparison
    return None


def ordinals(text: str) -> list[tuple[int, int, int]]:
    """The start, the end and the index of each "second one". The last one has -1."""
    found = []
    for match in _ORDINAL.finditer(text):
        word = match[match.lastgroup or 0].lower()
        index = next((at for at, names in enumerate(_PLACES) if word in names), -1)
        found.append((*match.span(), index))
    return found


def is_yes(text: str) -> bool:
    """A yes, perhaps with a question after it. Any doubt or refusal beside it undoes it."""
    statements = _statements(text)
    return any(map(_YES.search, statements)) and not any(map(_DOUBT.search, statements))


def says_only_yes(text: str, action_words: Set[str]) -> bool:
    """Whether a yes has no word that may qualify it, as "OK, let me ask my wife" has."""
    verbs = UNDOING if UNDOING & action_words else CHANGING - UNDOING - {"change", "reschedule"}
    if _TRAILING_OFF.search(text):
        return False
    harmless = _BESIDE_YES | verbs | action_words
    words = _YES.sub("", " ".join(_statements(text))).split()
    words += CHANGING.intersection(" ".join(_statements(text)).split()) - {"confirm"}
    words += ["take"] * (verbs is UNDOING and "take" in phrase(text))  # "I'll take it" keeps it
    return all({word, word.removesuffix("s")} & harmless for word in words if word.isalnum())


def may_qualify(text: str) -> bool:
    """Whether a yes may hold a detail that nothing has read: a name, a figure, "the cheapest"."""
    words = phrase(text)
    objects = {match[1] for match in _OBJECT.finditer(words)} - _BESIDE_YES - CHANGING - _DEALS
    has_name = any(
        word.istitle() and word[1:]
        for each in sentences(text)
        for word in each.split()[1:]
        if word.isalpha()
    )
    if not any(map(str.isalnum, text)):  # a wave of the hand is much like a thumb to an encoder
        return _NODS.isdisjoint(text)
    has_detail = _DETAIL.search(words) or ordinals(text) or _YES.sub("", " ".join(objects)).strip()
    return (
        bool(has_detail or has_name or _TRAILING_OFF.search(text))
        or words.count(" ") > _LONGEST_YES
    )


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _statements(text: str) -> list[str]:
    """Each sentence, up to where it turns into a question."""
    statements = []
    for sentence in sentences(text):
        words = _HARMLESS.sub("yes", phrase(sentence))
        if question := _QUESTION.search(words):
            words = words[: question.start()].rstrip().removesuffix("but")
        elif words.endswith("?"):
            opening = re.findall(r"^(?:yes|yeah|yep)(?= \w)", words)
            words = words.rpartition(",")[0] or "".join(opening)
        statements.append(words)
    return statements
