"""Counts what the training dialogs hold, to decide what gets an embedding."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from parlai_pmem.dialogs.events import Dialog, candidates_of
from parlai_pmem.dialogs.knowledge_base import name_key
from parlai_pmem.dialogs.people import support
from parlai_pmem.errors import InputError, did_you_mean
from parlai_pmem.learning.unlisted import MANY_VALUES
from parlai_pmem.ranking.config import RankerConfig
from parlai_pmem.ranking.examples import Examples, training_examples
from parlai_pmem.ranking.inputs.catalog import Schema
from parlai_pmem.ranking.inputs.featurizer import Featurizer, Vocabularies
from parlai_pmem.ranking.inputs.transcript import ITEM_FIELDS, MENTION_FIELDS
from parlai_pmem.ranking.inputs.vocabulary import pack, unpack
from parlai_pmem.ranking.meaning.interpreter import Interpreter
from parlai_pmem.ranking.similar_users import Sample, SimilarUsers
from parlai_pmem.tracking.domain import Domain

MAX_ATTRIBUTES = 100


def build_featurizer(
    kind: type[Featurizer],
    config: RankerConfig,
    domain: Domain,
    schema: Schema,
    dialogs: Sequence[Dialog],
    learnable_words: Callable[[Featurizer, Sequence[Dialog]], Iterable[Iterable[int]]],
    interpreter: Interpreter | None,
) -> Featurizer:
    """Reads the dialogs with vocabularies that take any feature, and keeps the common ones."""
    given = Counter(name_key(attribute) for dialog in dialogs for attribute in dialog.profile)
    if len(given) > MAX_ATTRIBUTES:
        raise InputError(
            f"{dialogs[0].place}: the profiles have {len(given):,} attributes among them, "
            f"and the limit is {MAX_ATTRIBUTES}"
        )
    featurizer = kind.growing(config, domain, sorted(given), interpreter)
    growing = featurizer.vocabularies
    utterance, response, grounding, profile = counts = [Counter[int]() for _ in growing]

    category = cache(featurizer.category)
    response_words = cache(
        lambda text: featurizer.response(featurizer.reader.candidate(text).template)
    )

    def features(dialog: Dialog) -> Iterator[tuple[int, int]]:
        """Each with the number of its vocabulary."""
        transcript, examples = Examples.of(featurizer, dialog)
        queries = [each.query for each in examples]
        responses = [response_words(text) for each in examples for text in candidates_of(each.turn)]
        items = set(unpack(b"".join({query.items for query in queries}))[:: len(ITEM_FIELDS)])
        rows = map(transcript.state.values.row, items)
        mentions = unpack(b"".join({query.mentions for query in queries}))
        words = range(MENTION_FIELDS.index("asked"), width := len(MENTION_FIELDS))
        used = (
            unpack(b"".join([*transcript.memory, *(query.words for query in queries)])),
            unpack(b"".join(responses)),
            [
                *(id for field in words for id in mentions[field::width]),
                *(category(column, row[column]) for row in rows for column in schema.categorical),
            ],
            transcript.profile,
        )
        return ((number, id) for number, ids in enumerate(used) for id in set(ids))

    for (number, id), people in support(dialogs, features).items():
        counts[number][id] = people

    least = config.min_dialogs
    for attribute in domain.passed_attributes:
        ids = [id for name, id in growing.profile.ids.items() if name.startswith(f"{attribute}=")]
        for id in ids if len(ids) >= MANY_VALUES else ():
            del profile[id]  # an e-mail address goes to a tool, and mustn't stay in the model
    if config.profile_words == "split":
        for id, bag in enumerate(featurizer.profile_words()):
            utterance.update(dict.fromkeys(unpack(bag), profile[id]))
    # The candidates have passed their own test of privacy, so once is enough for their words.
    for own, learnt in zip(
        (response, grounding), learnable_words(featurizer, dialogs), strict=True
    ):
        own.update(dict.fromkeys(learnt, least))
    kept = (each.pruned(seen, least) for each, seen in zip(growing, counts, strict=True))
    return kind(config, domain, Vocabularies(*kept), featurizer.attributes, interpreter)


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
        transcript = training_examples(featurizer, dialog).transcript
        samples.append(Sample(transcript.profile, dialog, list(map(as_bag, transcript.gists))))
    numbers = [attributes.index(name) for name in shared or attributes if config.similar_users]
    return SimilarUsers.gather(samples, numbers, config.global_memory_size, config.min_dialogs)
