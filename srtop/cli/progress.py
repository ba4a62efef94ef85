"""Progress displays on stderr. They appear only if it is a terminal."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager


def count_rows[RowT](rows: Iterable[RowT]) -> Iterator[RowT]:
    """Yield `rows` unchanged, displaying their count."""
    if not sys.stderr.isatty():
        yield from rows
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn

    columns = SpinnerColumn(), "{task.completed:,} rows"
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield from progress.track(rows)


@contextmanager
def show_progress(description: str) -> Generator[Callable[[int, int], None]]:
    """Display a bar labelled `description`. The callback takes the completed and total count."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=None)
        yield lambda completed, total: progress.update(task, completed=completed, total=total)
