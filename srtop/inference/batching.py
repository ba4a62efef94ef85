"""Groups sequences into batches with little padding."""

from collections.abc import Sequence
from math import inf


def batch_by_size(sizes: Sequence[int], limit: float, max_padding: float = inf) -> list[list[int]]:
    """Group the indices of `sizes` into batches of similar size.

    Args:
        sizes: The length of each sequence.
        limit: The largest size of a batch, padding included.
        max_padding: The largest amount of padding in a batch.

    >>> batch_by_size([5, 2, 9, 2, 3], limit=9)
    [[1, 3, 4], [0], [2]]
    >>> batch_by_size([5, 2, 9, 2, 3], limit=100, max_padding=4)
    [[1, 3, 4], [0, 2]]
    """
    batches: list[list[int]] = []
    unpadded_size = 0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        size = sizes[index]
        padded_size = len(batches[-1]) * size if batches else 0
        if not batches or padded_size + size > limit or padded_size - unpadded_size > max_padding:
            batches.append([])
            unpadded_size = 0
        batches[-1].append(index)
        unpadded_size += size
    return batches
