"""OpenMP settings for training on a machine that runs other processes too."""

import os


def limit_openmp_spin() -> None:
    """Make torch's idle threads sleep sooner. Call this before torch is first imported.

    While one thread waits for a core, the others spin, which can make training ten times slower.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
