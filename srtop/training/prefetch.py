"""Prepares the next item of a sequence on another thread while the current one is used."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor


def prefetch[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> Generator[Output]:
    """Yield `function(item)` for each of `items`, computed in order and one item ahead.

    `function` must use neither the GPU nor torch's random generator, which belong to the caller.

    >>> list(prefetch(str, range(3)))
    ['0', '1', '2']
    """
    with ThreadPoolExecutor(1, "srtop-prefetch") as executor:
        current = None
        for item in items:
            following = executor.submit(function, item)
            if current:
                yield current.result()
            current = following
        if current:
            yield current.result()
