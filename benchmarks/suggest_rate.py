"""The rate and the peak memory of `srtop suggest`, beside the rate of `parse_batch`.

    python -m benchmarks.suggest_rate models/weather utterances.txt

Both run on one thread and are timed in CPU seconds. `parse_batch` gets the first tenth of the file.
"""

import argparse
import resource
import time
from collections.abc import Iterable, Iterator
from itertools import batched, islice

import srtop
from srtop import api
from srtop.data.tables import read_valid_texts

SUGGESTION_COUNT = 200
BATCH_SIZE = 1024
REPORT_INTERVAL = 100_000


def report_peak_memory[T](rows: Iterable[T]) -> Iterator[T]:
    for row_count, row in enumerate(rows, start=1):
        yield row
        if row_count % REPORT_INTERVAL == 0:
            kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"{row_count:,} utterances: a peak of {kilobytes / 1024:.0f} MB", flush=True)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("model")
    arguments.add_argument("input")
    options = arguments.parse_args()
    parser = srtop.load(options.model, threads=1)
    row_count = sum(1 for _ in read_valid_texts(options.input))
    start = time.process_time()
    api.suggest(parser, options.input, SUGGESTION_COUNT, track_rows=report_peak_memory)
    suggest_rate = row_count / (time.process_time() - start)

    texts = list(islice(read_valid_texts(options.input), row_count // 10))
    start = time.process_time()
    for batch in batched(texts, BATCH_SIZE, strict=False):
        parser.parse_batch(batch)
    parse_rate = len(texts) / (time.process_time() - start)
    print(f"Utterances a second: suggest {suggest_rate:,.0f}, parse_batch {parse_rate:,.0f}")


if __name__ == "__main__":
    main()
