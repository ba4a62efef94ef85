"""Argument types and conversions that the public functions have in common."""

from collections.abc import Callable, Iterable
from typing import Any

from srtop.errors import SrtopError

MIN_GPU_FRACTION = 0.01

type RowTracker = Callable[[Iterable[Any]], Iterable[Any]]
"""Passes rows through unchanged, for example to display their count."""


def to_tuple(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def check_gpu_fraction(gpu_fraction: float | None) -> None:
    """Raise unless `gpu_fraction` is None or in range."""
    if gpu_fraction is not None and not MIN_GPU_FRACTION <= gpu_fraction <= 1:
        raise SrtopError(
            f"gpu_fraction must be from {MIN_GPU_FRACTION} to 1, not {gpu_fraction}. "
            "For 4 processes on each GPU, set it to 0.25."
        )


def check_range(name: str, value: float, minimum: int, maximum: int) -> None:
    """Raise `SrtopError` unless the argument `name` is from `minimum` to `maximum`."""
    if not minimum <= value <= maximum:
        raise SrtopError(f"{name} must be from {minimum} to {maximum}, not {value}.")
