"""Gathers transcripts and their queries into tensors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parlai_pmem.ranking.inputs.catalog import Catalog, Schema
from parlai_pmem.ranking.inputs.transcript import ITEM_FIELDS, MENTION_FIELDS, Query, Transcript
from parlai_pmem.ranking.inputs.vocabulary import Bags, pack, padded

MAX_QUERIES = 32  # of one window, so that a long dialog costs in proportion to its length


class Window(NamedTuple):
    """Some successive queries of one dialog. They share one embedding of its utterances."""

    transcript: Transcript
    queries: Sequence[Query]
    group: int  # which global memory it reads


class Meanings(NamedTuple):
    """The encoder's vectors. A query that follows no user's turn has zeros."""

    queries: Tensor  # [N, width]
    answers: Tensor  # [N, 1 + replies that answer questions]
    entries: Tensor  # [users' turns, width]
    places: Tensor  # [users' turns] among the D * M utterances


class Batch(NamedTuple):
    """D windows with N queries in all. M is the longest memory, and Q the most queries."""

    utterances: Bags  # D * M
    first: Tensor  # [D] the index in its dialog of a window's first utterance
    profile: Tensor  # [D, attributes]
    profile_keys: Tensor  # [D, attributes, columns]
    group: Tensor  # [D]
    words: Bags  # N
    window: Tensor  # [N]
    place: Tensor  # [N] each query's place among the D * Q
    visible: Tensor  # [D, Q] how many of the M utterances each query comes after
    time: Tensor  # [N]
    items: Tensor  # [N, items, ITEM_FIELDS]
    item_places: Tensor  # which of the N * items aren't padding
    cells: Tensor  # [item places, columns]
    categories: Tensor  # [item places, categorical columns]
    numbers: Tensor  # [N, items, numeric columns]
    mentions: Tensor  # [N, mentions, MENTION_FIELDS]
    wanted: Tensor  # [N, columns]
    meanings: Meanings | None


def windows(transcript: Transcript, queries: Sequence[Query], group: int) -> Iterator[Window]:
    for start in range(0, len(queries), MAX_QUERIES):
        yield Window(transcript, queries[start : start + MAX_QUERIES], group)


def collate(windows: Sequence[Window], memory_size: int, schema: Schema, catalog: Catalog) -> Batch:
    starts = [max(0, window.queries[0].time - memory_size) for window in windows]
    memories = [
        window.transcript.memory[start : window.queries[-1].time]
        for window, start in zip(windows, starts, strict=True)
    ]
    longest = max(map(len, memories))
    utterances = []
    for memory in memories:
        utterances += memory + [b""] * (longest - len(memory))

    counts = np.array([len(window.queries) for window in windows])
    is_query = np.arange(counts.max()) < counts[:, None]
    window = is_query.nonzero()[0]
    times, words, items, mentions, wanted, _, _ = zip(
        *(query for each in windows for query in each.queries), strict=True
    )
    time = np.array(times)
    visible = np.ones(is_query.shape, np.int64)
    visible[is_query] = time - np.array(starts)[window]

    transcripts = [each.transcript for each in windows]
    columns = len(transcripts[0].domain.kb.columns)
    known = padded(items, len(ITEM_FIELDS))
    keys = known.numpy()[..., 0]
    places = np.flatnonzero(keys)
    owners = window[places // keys.shape[1]]
    cells, categories, of_places = _rows(keys.ravel()[places], owners, transcripts, schema, catalog)
    numbers = np.full((keys.size, of_places.shape[1]), np.nan, np.float32)
    numbers[places] = of_places
    return Batch(
        utterances=Bags.of(utterances),
        first=torch.tensor(starts),
        profile=padded([pack(transcript.profile) for transcript in transcripts])[..., 0],
        profile_keys=padded([transcript.profile_keys for transcript in transcripts], columns),
        group=torch.tensor([each.group for each in windows]),
        words=Bags.of(words),
        window=torch.from_numpy(window),
        place=torch.from_numpy(np.flatnonzero(is_query)),
        visible=torch.from_numpy(visible),
        time=torch.from_numpy(time),
        items=known,
        item_places=torch.from_numpy(places),
        cells=torch.from_numpy(cells),
        categories=torch.from_numpy(categories),
        numbers=torch.from_numpy(numbers.reshape(*keys.shape, of_places.shape[1])),
        mentions=padded(mentions, len(MENTION_FIELDS)),
        wanted=padded(wanted, columns)[:, 0],
        meanings=_meanings(windows, starts, longest),
    )


def _meanings(windows: Sequence[Window], starts: Sequence[int], longest: int) -> Meanings | None:
    if not (interpreter := windows[0].transcript.featurizer.interpreter):
        return None
    queries = [query for window in windows for query in window.queries]
    entries = {
        row * longest + at - start: meanings[at]
        for row, (window, start) in enumerate(zip(windows, starts, strict=True))
        for meanings in [window.transcript.meanings]
        for at in range(start, window.queries[-1].time)
        if at in meanings
    }

    def table(rows: Sequence[np.ndarray | None], width: int) -> Tensor:
        zeros = np.zeros(width, np.float32)
        filled = np.array([zeros if row is None else row for row in rows], np.float32)
        return torch.from_numpy(filled.reshape(-1, width))

    width = interpreter.encoder.width
    return Meanings(
        table([each.meaning for each in queries], width),
        table([each.answers for each in queries], 1 + len(interpreter.exemplars.replies)),
        table(list(entries.values()), width),
        torch.from_numpy(np.array(list(entries), np.int64)),
    )


def _rows(
    items: np.ndarray,
    owners: np.ndarray,
    transcripts: Sequence[Transcript],
    schema: Schema,
    catalog: Catalog,
) -> Catalog:
    """Each item's row. Past the knowledge base's come those of the transcript that owns it."""
    is_own = items >= len(catalog.cells)
    rows = Catalog(*(table[np.where(is_own, 0, items)] for table in catalog))
    for owner in np.unique(owners[is_own]):
        places = np.flatnonzero(is_own & (owners == owner))
        for table, own in zip(rows, transcripts[owner].own_catalog(schema), strict=True):
            table[places] = own[items[places] - len(catalog.cells)]
    return rows
