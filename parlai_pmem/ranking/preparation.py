"""Counts what the training dialogs hold, to decide what gets an embedding."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from parlai_pmem.dialogs.events import SYSTEM, Dialog
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.grounding.domain import Domain
from parlai_pmem.grounding.templates import Template
from parlai_pmem.ranking.candidates import Candidates
from parlai_pmem.ranking.catalog import Schema
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.features import Featurizer, Vocabularies
from parlai_pmem.ranking.similar_users import Sample, SimilarUsers
from parlai_pmem.ranking.transcript import MENTION_FIELDS, Transcript
from parlai_pmem.ranking.vocabulary import Vocabulary, pack, unpack

MAX_ATTRIBUTES = 100


def build_featurizer(
    config: RankerConfig, domain: Domain, schema: Schema, dialogs: Sequence[Dialog]
) -> Featurizer:
    """Reads the dialogs with vocabularies that take any feature, and keeps the common ones."""
    given = Counter(name_key(attribute) for dialog in dialogs for attribute in dialog.profile)
    if len(given) > MAX_ATTRIBUTES:
        raise InputError(
            f"{dialogs[0].place}: the profiles have {len(given):,} attributes among them, "
            f"and the limit is {MAX_ATTRIBUTES}"
        )
    growing = Vocabularies(*(Vocabulary(growing=True) for _ in Vocabularies._fields))
    featurizer = Featurizer(config, domain, growing, sorted(given))
    utterance, response, grounding, profile = counts = [Counter[int]() for _ in growing]

    @cache
    def categories(item: int) -> list[int]:
        keys = domain.values.cells[item, schema.categorical].tolist()
        return list(map(featurizer.category, schema.categorical, keys))

    response_words = cache(featurizer.response)
    for dialog in dialogs:
        transcript = Transcript(featurizer, dialog.profile, dialog.known)
        queries = []
        items: set[int] = set()
        responses: list[bytes] = []
        for turn in dialog.turns:
            if turn.speaker == SYSTEM:
                queries.append(transcript.query())
                items.update(transcript.state.items)
                responses += (response_words(domain.parse(c).template) for c in turn.candidates)
            transcript.add(turn)
        utterance.update(set(unpack(b"".join([*transcript.memory, *(q.words for q in queries)]))))
        response.update(set(unpack(b"".join(responses))))
        mentions, width = (
            unpack(b"".join({query.mentions for query in queries})),
            len(MENTION_FIELDS),
        )
        words = range(MENTION_FIELDS.index("asked"), width)
        grounding.update({id for field in words for id in mentions[field::width]})
        grounding.update({id for item in items for id in categories(item)})
        profile.update(set(transcript.profile))

    least = config.min_dialogs
    if config.profile_words == "split":
        for id, bag in enumerate(featurizer.profile_words()):
            utterance.update(dict.fromkeys(unpack(bag), profile[id]))
    # The candidates have passed their own test of privacy, so once is enough for their words.
    if domain.grounded:
        tables = Candidates.of_domain(featurizer).tables
        response.update(dict.fromkeys(tables.words.ids.tolist(), least))
        grounding.update(dict.fromkeys(tables.hole_words.flatten().tolist(), least))
    else:
        response.update(dict.fromkeys(_learnable_words(featurizer, dialogs), least))
    kept = (each.pruned(seen, least) for each, seen in zip(growing, counts, strict=True))
    return Featurizer(config, domain, Vocabularies(*kept), featurizer.attributes)


def _learnable_words(featurizer: Featurizer, dialogs: Sequence[Dialog]) -> set[int]:
    """The candidates' words, but for the entities that no training response has."""

    def words(templates: Iterable[Template]) -> set[int]:
        return set(unpack(b"".join(map(featurizer.response, templates))))

    said = {turn.text for dialog in dialogs for turn in dialog.turns if turn.speaker == SYSTEM}
    sayable = words(featurizer.domain.templates)
    taught = words(each for each in featurizer.domain.templates if each.parts[0] in said)
    entities = map(featurizer.vocabularies.response.ids.get, featurizer.entity_words)
    return sayable.difference(entities) | taught


def gather_similar_users(featurizer: Featurizer, dialogs: Sequence[Dialog]) -> SimilarUsers:
    config, attributes = featurizer.config, featurizer.attributes
    shared = [name_key(name) for name in config.similar_by.split(",") if name.strip()]
    for name in shared:
        if name not in attributes:
            hint = did_you_mean(name, attributes)
            raise InputError(f"--similar-by: no training profile has the attribute {name!r}{hint}")
    as_bag = cache(lambda words: pack(sorted(unpack(words))))
    samples = []
    for dialog in dialogs if config.global_memory else ():
        transcript = Transcript(featurizer, dialog.profile, dialog.known)
        gists = [as_bag(transcript.add(turn).gist) for turn in dialog.turns]
        samples.append(Sample(transcript.profile, dialog, gists))
    numbers = [attributes.index(name) for name in shared or attributes if config.similar_users]
    return SimilarUsers.gather(samples, numbers, config.global_memory_size, config.min_dialogs)
