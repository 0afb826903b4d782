"""BIO tags as numbers, to and from chunks of tokens. 0 is O; slot s has B = 2s + 1, I = 2s + 2."""

from collections.abc import Iterable, Sequence

Chunk = tuple[int, int, int]  # slot, first token, token after the last

OUTSIDE = 0


def begin(slot: int) -> int:
    return 2 * slot + 1


def inside(slot: int) -> int:
    return 2 * slot + 2


def tag_count(slots: int) -> int:
    return 2 * slots + 1


def tags_from_chunks(chunks: Iterable[Chunk], length: int) -> list[int]:
    """A token has one tag, so of chunks that overlap, the longest is kept."""
    tags = [OUTSIDE] * length
    for slot, first, after in sorted(chunks, key=lambda chunk: chunk[1] - chunk[2]):
        if first < after and not any(tags[first:after]):
            tags[first:after] = [begin(slot)] + [inside(slot)] * (after - first - 1)
    return tags


def chunks_from_tags(tags: Sequence[int]) -> list[Chunk]:
    """As in the CoNLL script, an I that continues nothing begins a chunk."""
    chunks: list[Chunk] = []
    for at, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        slot = (tag - 1) // 2
        if tag == inside(slot) and chunks and chunks[-1][0] == slot and chunks[-1][2] == at:
            chunks[-1] = (slot, chunks[-1][1], at + 1)
        else:
            chunks.append((slot, at, at + 1))
    return chunks
