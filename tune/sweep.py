"""Sweep as a Ray job: `ray job submit -- python tune/sweep.py`, with `srtop tune`'s options."""

import sys

from srtop.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "tune")
    main()
