"""Each shortcut against the slow way to the same result."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from parlai_pmem.dialogs.knowledge_base import KnowledgeBase
from parlai_pmem.migrations.words import split, split_with_places
from parlai_pmem.ranking.layers.embeddings import Embeddings
from parlai_pmem.text.near_words import NearWords
from parlai_pmem.values.gazetteer import Gazetteer

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
words = st.text("ab", min_size=1, max_size=9)


@quick
@given(st.sets(words, min_size=20), words, st.integers(1, 2))
def test_near_words_are_those_that_comparing_all_would_find(known, typed, edits):
    expected = {word for word in known if OSA.distance(word, typed) <= edits}
    assert sorted(NearWords(known).within(typed, edits)) == sorted(expected)


@quick
@given(st.text("aZ09.,'_- \t\x1c", max_size=20))
def test_plain_text_is_split_as_other_text_is(text):
    plain, places = split_with_places(text)
    folded, folded_places = split_with_places(text + " É")
    assert (plain, places) == (folded[:-1], folded_places[:-1])
    assert split(text) == plain


@quick
@given(st.lists(st.tuples(*[st.sampled_from(["", "x", "X", "y"])] * 2), max_size=8))
def test_holders_and_matches_are_those_that_a_scan_would_find(cells):
    rows = [[f"item {number}", *row] for number, row in enumerate(cells)]
    values = Gazetteer.of(KnowledgeBase(["name", "a", "b"], rows), {"a": ["z"], "day": ["x"]})

    def having(**wanted):
        columns = {"a": 1, "b": 2}
        fits = (all(row[columns[c]].lower() == v for c, v in wanted.items()) for row in rows)
        return [item for item, does in enumerate(fits, 1) if does]

    for a in "xyz":
        assert list(values.holders(values.key(1, a))) == having(a=a)
        assert list(values.matching((values.key(1, a), values.key(2, "y")))) == having(a=a, b="y")
    assert not values.holders(values.key(3, "x"))


def test_more_values_leave_the_knowledge_bases_own_as_they_were():
    kb = KnowledgeBase(["name", "town"], [["Aloe", "Ely"]])
    assert "york" not in Gazetteer.of(kb).words
    assert "york" in Gazetteer.of(kb, {"town": ["York"]}).words
    assert (Gazetteer.of(kb).keys("York"), Gazetteer.of(kb).keys_in) == ((), [[1], [2]])


@pytest.mark.parametrize(
    "bags",
    [([3, 0, 1, 1, 0, 2], [0, 2, 2, 5, 6]), ([[1, 0, 1], [0, 0, 0], [2, 3, 1]],)],
    ids=["offsets", "rows"],
)
def test_embeddings_have_the_sums_and_gradients_of_torchs(bags):
    ours = Embeddings(5, 3)
    theirs = torch.nn.EmbeddingBag.from_pretrained(
        ours.weight.detach().clone(), freeze=False, mode="sum", padding_idx=0
    )
    sums = [each(*map(torch.tensor, bags)) for each in (ours, theirs)]
    direction = torch.randn_like(sums[0])
    for each in sums:
        each.backward(direction)
    torch.testing.assert_close(*sums)
    torch.testing.assert_close(ours.weight.grad, theirs.weight.grad)
