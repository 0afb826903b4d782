"""Reads word vectors in GloVe's text format: a word, then its numbers, on each line."""

import re
from pathlib import Path

import numpy as np

from parlai_pmem.dialogs.readers.lines import read_lines
from parlai_pmem.errors import InputError
from parlai_pmem.text.tokens import words_of

MOST_WORDS = 100_000  # such files list the commonest words first
_NUMBER = re.compile(r"[-+]?\.?\d")


def read_word_vectors(path: Path, size: int) -> dict[str, np.ndarray]:
    """The first vector of each word that the tokenizer can produce."""
    vectors: dict[str, np.ndarray] = {}
    for number, line in read_lines(path):
        spelling, *numbers = line.rstrip().split(" ")
        is_header = number == 1 and len(numbers) == 1 and spelling.isdigit()  # word2vec's
        words = words_of(spelling)
        is_phrase = len(numbers) > size and not _NUMBER.match(numbers[0])  # GloVe has a few
        if is_header or is_phrase or len(words) != 1 or words[0] in vectors:
            continue
        if len(numbers) != size:
            raise InputError(
                f"{path}:{number}: has {len(numbers)} numbers, but --embedding-size is {size}"
            )
        try:
            vectors[words[0]] = np.asarray_chkfinite(numbers, dtype=np.float32)
        except ValueError:
            raise InputError(f"{path}:{number}: only finite numbers may follow the word") from None
        if len(vectors) == MOST_WORDS:
            break
    if not vectors:
        raise InputError(f"{path}: holds no word vectors")
    return vectors
